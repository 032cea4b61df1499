//! What a saved plan keeps of the root that it was made from, so that it can be applied in another.
//!
//! An apply evaluates the root again, so its calls depend on more than the plan's values: on how
//! each unknown will be computed, on write-only attributes, and on the settings of providers. The
//! baseline has digests of all that, for each node that the apply evaluates. The same walk makes it
//! when the plan is saved and when it is rebased, and gives the nodes the same results both times.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};

use super::{Change, Plan};
use crate::collect::CollectBTree;
use crate::graph::{Addr, Config, Graph, ImportId, Kind, Node, Provisioning, Supply};
use crate::order;
use crate::runtime::{Known, RunError, Runtime, parse_paths};
use crate::state::View;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Baseline {
    pub(super) nodes: BTreeMap<Addr, Outline>,
    /// The digests of the commands that run before an object is destroyed.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) teardowns: BTreeMap<Addr, String>,
}

/// The digests of one node.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Outline {
    pub facets: BTreeMap<Facet, String>,
    /// Empty for a resource or data source that the plan only reads, since its record is used.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub attributes: Attributes,
}

type Attributes = BTreeMap<String, String>;

/// What a declaration says besides its attributes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Facet {
    Type,
    Provider,
    Dependencies,
    CreateBeforeDestroy,
    PreventDestroy,
    IgnoreChanges,
    ReplaceTriggeredBy,
    Refresh,
    From,
    Import,
    Provisioners,
}

/// What readers see of a node that the plan leaves alone, if it is no longer declared as it was
/// applied.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Edited {
    /// Its record, as they do in an apply.
    AsRecorded,
    /// What is declared, as they do in a plan.
    AsDeclared,
}

/// Evaluates a root with the results that a plan expects. It opens and reads nothing through a
/// provider, and never learns a secret from the environment.
pub(super) struct Survey<'a> {
    pub runtime: &'a Runtime,
    pub plan: &'a Plan,
    pub view: &'a View,
    pub edited: Edited,
    /// It has met a node that the plan leaves alone, and that is not declared as it was applied.
    pub met_edited_input: Cell<bool>,
}

/// The nodes that an apply starts from.
pub(super) struct Roots<'a> {
    pub evaluated: BTreeSet<&'a Addr>,
    pub outputs: Vec<&'a Addr>,
}

impl<'a> Survey<'a> {
    pub fn new(runtime: &'a Runtime, plan: &'a Plan, view: &'a View) -> Self {
        Self {
            runtime,
            plan,
            view,
            edited: Edited::AsRecorded,
            met_edited_input: Cell::new(false),
        }
    }

    /// The baseline of `roots` and of all that applying them evaluates.
    pub async fn baseline(&self, roots: &Roots<'_>) -> Result<Baseline, RunError> {
        loop {
            if let Some(baseline) = self.try_baseline(roots).await? {
                return Ok(baseline);
            }
            self.runtime.spec.discover()?;
        }
    }

    /// `None` if a node reads one that it has no edge to.
    async fn try_baseline(&self, roots: &Roots<'_>) -> Result<Option<Baseline>, RunError> {
        let (spec, graph) = (&*self.runtime.spec, self.runtime.spec.graph());
        let evaluated = graph.upstream(roots.evaluated.iter().copied());
        let mut covered: BTreeSet<&Addr> = evaluated.iter().map(|node| &node.addr).collect();
        // An output follows its sources whatever becomes of them, so those are not covered.
        covered.extend(order::reachable(
            (roots.outputs.iter().copied()).filter(|name| graph.get(name).is_some()),
            |addr| inputs(&graph, addr).filter(|input| !is_recorded(&graph, input)),
        ));
        let mut of_any_inputs = self.attributes_of_any_inputs(&graph, &covered);

        let unfinished = covered.iter().copied();
        let unfinished = unfinished.filter(|addr| !of_any_inputs.contains_key(*addr));
        let mut attributes = HashMap::new();
        for node in graph.upstream(unfinished) {
            let config = spec.config(&node)?;
            if config.has_undiscovered_dependency {
                return Ok(None);
            }
            let is_compared = !node.kind.is_recorded() || self.change_of(&node.addr).is_some();
            if is_compared && !of_any_inputs.contains_key(&node.addr) {
                let own = self.attributes(&node, &config, "planned");
                attributes.insert(node.addr.clone(), (own, config.import.clone()));
            }
            self.supply(&node, &config).await?;
        }
        let nodes = covered.iter().filter_map(|addr| graph.get(addr));
        let outlines = nodes.map(|node| {
            let (planned, import) = attributes.remove(&node.addr).unwrap_or_default();
            let outline = Outline {
                facets: self.facets(node, import),
                attributes: of_any_inputs.remove(&node.addr).unwrap_or(planned),
            };
            (node.addr.clone(), outline)
        });
        let changes = self.plan.changes.values();
        let teardowns = changes.filter_map(|it| Some((it.addr.clone(), self.teardown(it)?)));
        Ok(Some(Baseline {
            nodes: outlines.collect(),
            teardowns: teardowns.collect_btree(),
        }))
    }

    /// `None` if `change` destroys nothing, or runs no command before it does.
    pub fn teardown(&self, change: &Change) -> Option<String> {
        change.old_objects().next()?;
        let when = Provisioning::BeforeDestruction;
        let formula = self.runtime.spec.commands_formula(&change.addr, when)?;
        Some(self.digest(&formula.into()))
    }

    /// The attributes of the `covered` nodes that have no record, with every input unknown. Such a
    /// node has to agree for any inputs: a provider is configured both before and after the changes
    /// and from the environment of the apply, and an output reads what other plans write.
    ///
    /// A node that exists only once some input is known is left out.
    fn attributes_of_any_inputs(
        &self,
        graph: &Graph,
        covered: &BTreeSet<&Addr>,
    ) -> HashMap<Addr, Attributes> {
        let spec = &*self.runtime.spec;
        let recordless = covered.iter().copied();
        let recordless = recordless.filter(|addr| !is_recorded(graph, addr));
        let with_inputs = recordless.flat_map(|addr| inputs(graph, addr).chain([addr]));
        let with_inputs: BTreeSet<&Addr> = with_inputs.collect();
        let mut attributes = HashMap::new();
        for node in (graph.nodes().iter()).filter(|node| with_inputs.contains(&node.addr)) {
            let config = spec.config(node).ok();
            if let Some(config) = config.as_ref().filter(|_| !node.kind.is_recorded()) {
                attributes.insert(node.addr.clone(), self.attributes(node, config, "any"));
            }
            spec.obscure(node, &config.unwrap_or_default());
        }
        attributes
    }

    /// Gives a node the result that the plan expects of it.
    pub async fn supply(&self, node: &Node, config: &Config) -> Result<(), RunError> {
        let spec = &*self.runtime.spec;
        let change = self.plan.changes.get(&node.addr);
        let altered = change.filter(|change| change.alters_object());
        if let Some((change, after)) = altered.zip(altered.and_then(Change::after)) {
            let sensitive = parse_paths(&change.sensitive);
            spec.supply(node, config, after, &sensitive, Supply::Fill);
            return Ok(());
        }
        let known = match node.kind {
            Kind::Env | Kind::RemoteOutputs | Kind::Call | Kind::Link => {
                return self.runtime.settle_transient(node, config).await;
            }
            Kind::Resource | Kind::Data => match change {
                Some(change) => change.known(),
                None => self.input(node, config),
            },
            Kind::Provider | Kind::Ephemeral | Kind::SecretEnv | Kind::Output => None,
        };
        match known {
            Some(known) => known.supply_to(spec, node, config),
            None => spec.withhold(node, config),
        }
        Ok(())
    }

    fn input(&self, node: &Node, config: &Config) -> Option<Known<'a>> {
        let record = self.view.record(&node.addr)?;
        if record.config_hash != config.hash(node) {
            self.met_edited_input.set(true);
        }
        Some(match self.edited {
            Edited::AsRecorded => Known::from(record),
            Edited::AsDeclared => Known::as_configured(&record.object, &record.sensitive),
        })
    }

    /// The change that takes its configuration from the node at `addr`.
    fn change_of(&self, addr: &Addr) -> Option<&'a Change> {
        (self.plan.changes.get(addr)).filter(|change| change.evaluates_its_node())
    }

    /// `inputs` names the results that `config` was evaluated with.
    fn attributes(&self, node: &Node, config: &Config, inputs: &str) -> Attributes {
        let attributes = config.value.as_map().into_iter().flatten();
        let digests = attributes.map(|(name, value)| {
            let formula = (!value.is_wholly_known()).then(|| self.runtime.spec.formula(node, name));
            (name.clone(), self.digest(&json!([inputs, value, formula])))
        });
        digests.collect_btree()
    }

    fn facets(&self, node: &Rc<Node>, import: Option<ImportId>) -> BTreeMap<Facet, String> {
        let instance = node.instance.as_ref();
        let provider = instance.map(|own| json!([own.addr, own.source.to_string(), own.path]));
        let mut facets = vec![
            (Facet::Type, json!([node.kind.noun(), node.provider_type])),
            (Facet::Provider, json!(provider)),
            (Facet::Dependencies, json!(node.depends_on)),
        ];
        if let Some(change) = self.change_of(&node.addr) {
            let lifecycle = &node.lifecycle;
            let triggers = lifecycle.replace_triggered_by.iter();
            let triggers = triggers.map(|trigger| json!([trigger.addr, trigger.attribute]));
            let graph = self.runtime.spec.graph();
            let heir = change.moved_from().map(|from| graph.owner_of_record(from));
            // A node that has a record does not read its `$import`.
            let import = import.filter(|_| change.import().is_some() || change.prior().is_none());
            facets.extend([
                (
                    Facet::CreateBeforeDestroy,
                    json!(lifecycle.create_before_destroy),
                ),
                (Facet::PreventDestroy, json!(lifecycle.prevent_destroy)),
                (Facet::IgnoreChanges, json!(lifecycle.ignore_changes)),
                (Facet::ReplaceTriggeredBy, triggers.collect()),
                (
                    Facet::Refresh,
                    json!(lifecycle.refresh.map(|age| age.to_string())),
                ),
                (
                    Facet::Provisioners,
                    json!(
                        (self.runtime.spec)
                            .commands_formula(&node.addr, Provisioning::AfterCreation)
                    ),
                ),
                (Facet::From, json!(heir.flatten().map(|heir| &heir.addr))),
                (
                    Facet::Import,
                    match import {
                        Some(ImportId::Known(id)) => json!(id),
                        Some(ImportId::Unknown) => json!(true),
                        None => Json::Null,
                    },
                ),
            ]);
        }
        let is_unset = |value: &Json| [Json::Null, json!(false), json!([])].contains(value);
        let set = facets.into_iter().filter(|(_, value)| !is_unset(value));
        set.map(|(facet, value)| (facet, self.digest(&value)))
            .collect_btree()
    }

    /// It starts with the plan's random id, so nobody can prepare two values that share a digest.
    fn digest(&self, value: &Json) -> String {
        hex::encode(&Sha256::digest(format!("{}{value}", self.plan.id))[..10])
    }
}

fn inputs<'g>(graph: &'g Graph, addr: &Addr) -> impl Iterator<Item = &'g Addr> + use<'g> {
    let node = graph.get(addr);
    node.into_iter().flat_map(|node| &node.depends_on)
}

fn is_recorded(graph: &Graph, addr: &Addr) -> bool {
    graph.get(addr).is_some_and(|node| node.kind.is_recorded())
}

impl Plan {
    /// What applying `changes` and `outputs` starts from.
    pub(super) fn roots<'a>(
        &'a self,
        changes: impl IntoIterator<Item = &'a Addr>,
        outputs: impl IntoIterator<Item = &'a Addr>,
    ) -> Roots<'a> {
        let changes = changes.into_iter().map(|addr| &self.changes[addr]);
        let outputs = outputs.into_iter();
        Roots {
            evaluated: changes.flat_map(Change::evaluated).collect(),
            outputs: (outputs.filter(|name| self.outputs[*name].after.is_some())).collect(),
        }
    }

    /// Notes what `--rebase` needs. A root for which that fails still has a plan that can be saved
    /// and applied as it is.
    pub(super) async fn note_baseline(&mut self, runtime: &Runtime, view: &View) {
        let roots = self.roots(self.changes.keys(), self.outputs.keys());
        let baseline = Survey::new(runtime, self, view).baseline(&roots).await;
        let baseline = baseline.inspect_err(|error| tracing::info!("no baseline: {error}"));
        self.baseline = baseline.ok();
        self.files = file_digests(runtime);
    }
}

/// They only say which files to name in a message. So they are short, and tell next to nothing of
/// a file that holds a secret.
pub(super) fn file_digests(runtime: &Runtime) -> BTreeMap<String, String> {
    let mut digests = BTreeMap::new();
    runtime.spec.each_file(&mut |name, content| {
        digests.insert(name.to_owned(), hex::encode(&Sha256::digest(content)[..2]));
    });
    digests
}
