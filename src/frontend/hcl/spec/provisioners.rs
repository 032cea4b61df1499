//! `local-exec` provisioners as commands.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::{Arc, LazyLock};

use pravo_hcl::module::{Address, Provisioner};
use pravo_hcl::{AttributeSpec, Decoder, Diagnostics, Marks, Span, Spec, Str, Type, Value};
use pravo_providers::{self as providers, AttributePath};

use super::HclSpec;
use super::frame::Frame;
use super::instance::{Block, Evaluated, Member, ModuleInstance};
use super::refactoring;
use super::values::{from_provider, mark_at};
use crate::collect::CollectBTree;
use crate::graph::{Addr, Command, Echo, Provisioning, Refactoring};

static ARGUMENTS: LazyLock<Arc<Spec>> = LazyLock::new(|| {
    let arguments = [
        ("command", Type::String),
        ("interpreter", Type::list(Type::String)),
        ("working_dir", Type::String),
        ("environment", Type::map(Type::String)),
        ("quiet", Type::Bool),
    ];
    let attribute = |(name, ty): (&str, Type)| {
        let spec = AttributeSpec {
            ty,
            required: name == "command",
            allows_blocks: false,
        };
        (Str::from(name), spec)
    };
    Arc::new(Spec::new(arguments.map(attribute).into(), BTreeMap::new()))
});

pub struct LocalExec {
    pub decoder: Decoder,
    pub when: Provisioning,
    pub continues_on_failure: bool,
    span: Span,
}

/// The provisioners that run for one object, and where they are evaluated.
pub struct Provisioners<'a> {
    pub module: Rc<ModuleInstance>,
    pub member: Member,
    pub all: Vec<&'a LocalExec>,
}

impl LocalExec {
    pub fn read_all(provisioners: &[Provisioner], errors: &mut Diagnostics) -> Vec<Self> {
        (provisioners
            .iter()
            .filter_map(|it| errors.keep(Self::read(it))))
        .collect()
    }

    fn read(provisioner: &Provisioner) -> Evaluated<Self> {
        let Provisioner { kind, span, .. } = provisioner;
        if kind != "local-exec" {
            let detail = format!("pravo does not support {kind:?}. It runs only \"local-exec\".");
            return Err(span.error("Unsupported provisioner", detail).into());
        }
        Ok(Self {
            decoder: Decoder::new(&provisioner.body, &ARGUMENTS)?,
            when: match provisioner.on_destroy {
                true => Provisioning::BeforeDestruction,
                false => Provisioning::AfterCreation,
            },
            continues_on_failure: provisioner.continues_on_failure,
            span: span.clone(),
        })
    }

    fn command(&self, frame: Frame<'_>) -> Evaluated<Command> {
        let body = self.decoder.evaluate(&frame)?;
        let invalid = |detail: &str| self.span.error("Invalid provisioner", detail);
        if !body.is_wholly_known() {
            return Err(invalid("Its arguments are still unknown.").into());
        }
        let null = Value::null(Type::Any);
        let argument = |name: &str| body.as_map().and_then(|it| it.get(name)).unwrap_or(&null);
        let text = |value: &Value| value.as_str().map(Str::to_string);
        let command = text(argument("command")).filter(|command| !command.is_empty());
        let mut words: Vec<String> = argument("interpreter")
            .children()
            .filter_map(text)
            .collect();
        if words.is_empty() {
            words = vec!["/bin/sh".to_owned(), "-c".to_owned()];
        }
        words.push(command.ok_or_else(|| invalid("Its command is empty."))?);
        let environment = argument("environment").as_map().into_iter().flatten();
        Ok(Command {
            words,
            directory: text(argument("working_dir")).filter(|path| !path.is_empty()),
            environment: environment
                .filter_map(|(name, value)| Some((name.to_string(), text(value)?)))
                .collect_btree(),
            echo: match argument("quiet").as_bool() {
                _ if !body.deep_marks().is_empty() => Echo::Nothing,
                Some(true) => Echo::Output,
                _ => Echo::Everything,
            },
            continues_on_failure: self.continues_on_failure,
        })
    }
}

impl HclSpec {
    /// `None` if there are none. The instance at `addr` need not exist any more: its block's
    /// provisioners count, or else those of the `removed` block that covers it.
    pub(super) fn provisioners(&self, addr: &Addr, when: Provisioning) -> Option<Provisioners<'_>> {
        if !self.has_provisioners {
            return None;
        }
        // An object that is moved and then destroyed is destroyed at its old address.
        let is_declared = self.graph.borrow().get(addr).is_some();
        let moved = self.rules.route(addr).pop().filter(|_| !is_declared);
        let Address { modules, resource } = refactoring::parse(moved.as_ref().unwrap_or(addr))?;
        let evaluation = &self.evaluation;
        let (name, key) = resource?;
        let (mut module, mut blueprint) = (evaluation.root.clone(), &*evaluation.root.blueprint);
        for (call, key) in &modules {
            let Some(child) = blueprint.children.get(call) else {
                break;
            };
            (module, blueprint) = (evaluation.child(&module, call, key.as_ref()), child);
        }
        let declared =
            (blueprint.resources.get(&name)).filter(|_| blueprint.depth == modules.len());
        let all = match declared {
            Some(block) => &block.provisioners[..],
            None => {
                let (depth, _, provisioners) = self.rules.removed_block(addr)?;
                module = module.ancestor(depth).clone();
                provisioners
            }
        };
        let all: Vec<&LocalExec> = all.iter().filter(|it| it.when == when).collect();
        let member = Member {
            block: Block::Resource(name),
            key,
        };
        (!all.is_empty()).then_some(Provisioners {
            module,
            member,
            all,
        })
    }

    /// Evaluates the provisioners of `addr`, only so that the files that they read are noted.
    pub fn read_files_of_commands(&self, addr: &Addr) {
        let timings = [Provisioning::AfterCreation, Provisioning::BeforeDestruction];
        for own in timings
            .into_iter()
            .filter_map(|when| self.provisioners(addr, when))
        {
            let (frame, object) = (
                self.evaluation.frame(&own.module),
                Value::unknown(Type::Any),
            );
            let frame = frame.within(&own.member).with_self(&object);
            (own.all.iter()).for_each(|each| drop(each.decoder.evaluate(&frame)));
        }
    }

    pub(super) fn commands_for(
        &self,
        Provisioners {
            module,
            member,
            all,
        }: &Provisioners<'_>,
        object: &providers::Value,
        sensitive: &[AttributePath],
    ) -> Evaluated<Vec<Command>> {
        let block = match &member.block {
            Block::Resource(name) => module.blueprint.resources.get(name),
            _ => None,
        };
        let object = from_provider(object, block.map_or(&Type::Any, |block| &block.shape.ty));
        let object =
            (sensitive.iter()).fold(object, |it, at| mark_at(&it, at.steps(), Marks::SENSITIVE));
        let frame = self
            .evaluation
            .frame(module)
            .within(member)
            .with_self(&object);
        all.iter().map(|it| it.command(frame)).collect()
    }
}
