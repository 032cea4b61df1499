//! The sentences for a plan's reasons, hints and warnings, and for its being stale.

use crate::frontend::cue::notation::quote;
use crate::graph::{Addr, join};
use crate::plan::{
    Edit, Facet, Hint, LastApply, Limit, NotRead, Reason, Recordless, RefreshCause, Staleness,
    Warning, Wording,
};
use crate::redaction::scrub;
use crate::time::{show_duration, show_time};

/// English.
pub struct Words;

impl Wording for Words {
    fn reason(&self, reason: &Reason) -> String {
        let changed = |what: &str, was: &str, now: &str| format!("{what} changed ({was} -> {now})");
        match reason {
            Reason::New => "not in the state: a new resource".into(),
            Reason::Removed => "removed from the specification: the state still records it".into(),
            Reason::Skipped => "skipped: nothing the provider saw has changed".into(),
            Reason::Full => "-full: every resource is planned".into(),
            Reason::UnknownInputs(nodes) => {
                let nodes = join(nodes, ", ");
                format!("inputs depend on values known only after apply: {nodes}")
            }
            Reason::UnfinishedApply => "the last apply of it did not finish".into(),
            Reason::ConfigChanged { was, now } => {
                let [was, now] = [was.as_ref(), Some(now)]
                    .map(|hash| hash.and_then(|hash| hash.get(..8)).unwrap_or("none"));
                format!("the specification changed since the last apply (hash {was} -> {now})")
            }
            Reason::SecretConfigChanged => "the specification changed since the last apply".into(),
            Reason::DependsOnTheClock => {
                "its type depends on the clock, so it is never skipped".into()
            }
            Reason::TypeChanged { was, now } => changed("its type", was, now),
            Reason::ProviderVersionChanged { was, now } => {
                changed("provider version", was.as_deref().unwrap_or_default(), now)
            }
            Reason::ProviderInstanceChanged { was, now } => changed("provider instance", was, now),
            Reason::ProviderSourceChanged { was, now } => changed("provider source", was, now),
            Reason::ProviderSettingsChanged(addr) => format!("the settings of {addr} changed"),
            Reason::Drifted => "refresh found the real state differs from the state (drift)".into(),
            Reason::ReplaceRequested => "replacement requested with -replace".into(),
            Reason::Triggered(addr) => format!("replacement triggered by a change to {addr}"),
            Reason::RequiresReplace(path) => {
                format!("the provider cannot change {path} in place; replacement required")
            }
            Reason::ReadsChanging(addr) => format!("it reads {addr}, which changes"),
            Reason::AnswerDiffers => "its answer differs from the record".into(),
            Reason::AnswerSame => "read again; its answer is the same".into(),
            Reason::MovesFrom(addr) => format!("its record moves here from {addr}"),
            Reason::MovesTo(addr) => format!("its record moves to {addr}"),
            Reason::Imported(id) => format!("it is imported from id {}", quote(&scrub(id))),
            Reason::HasDeposed => "a previous instance of it is still to be destroyed".into(),
            Reason::Refreshed(cause) => {
                format!("refreshed because {}; no drift", refresh_cause(*cause))
            }
            Reason::NotRead(why) => not_read(*why),
            Reason::Recordless(kind) => unrecorded(*kind).into(),
            Reason::Saved(words) => words.clone(),
        }
    }

    fn hint(&self, hint: &Hint) -> String {
        match hint {
            Hint::LooksRenamed { old, new, language } => format!(
                "{new} looks like {old} under a new address; to keep the existing object, {}",
                language.advice_to_move(old, new)
            ),
            Hint::Saved(words) => words.clone(),
        }
    }

    fn warning(&self, warning: &Warning) -> String {
        match warning {
            Warning::Unsettled(call) => call.to_string(),
            Warning::Root(report) => report.clone(),
            Warning::Provider { addr, text } => format!("{addr}: {text}"),
            Warning::SharedId { addr, owner } => format!(
                "{addr}: {owner} records an object with the same id; destroying either destroys both"
            ),
            Warning::IdleTrigger { addr, trigger } => format!(
                "{addr}: replace_triggered_by does nothing, as {trigger} is no resource; pass its \
                 value through one, such as the triggers of a null_resource"
            ),
            Warning::AbsentTrigger { addr, trigger } => format!(
                "{addr}: replace_triggered_by names {trigger}, which is not declared, and so \
                 never triggers"
            ),
            Warning::NotMoved { from, to } => {
                format!("{from} is destroyed and not moved, because {to} already has an object")
            }
            Warning::LeftBehind { addr, was, now } => format!(
                "{addr}: its provider instance changed from {was} to {now}, which does not have \
                 its object; the old object may be left behind, and pravo will no longer know of it"
            ),
            Warning::Partial(limit) => {
                let (flag, addrs) = match limit {
                    Limit::Target(addrs) => ("--target", addrs),
                    Limit::Exclude(addrs) => ("--exclude", addrs),
                };
                format!(
                    "this plan is partial ({flag} {}); a whole plan may have more changes",
                    join(addrs, ",")
                )
            }
            Warning::RemovalsLeftOut { groups } => format!(
                "no undeclared record is removed, since the nodes of {} were not listed and may \
                 declare it",
                some_of(groups)
            ),
            Warning::Unmerged {
                addrs,
                last,
                is_shallow,
            } => format!(
                "this plan may undo somebody's work on {}: {}, which this checkout lacks; {}",
                some_of(addrs),
                last_apply_text(last),
                if *is_shallow {
                    "the clone is shallow, so fetch its whole history, and plan again"
                } else {
                    "merge that commit, and plan again"
                }
            ),
            Warning::Held {
                addrs,
                by,
                is_reservation,
            } => format!(
                "when this plan was made, {} {} {} by {by}",
                some_of(addrs),
                if addrs.len() == 1 { "was" } else { "were" },
                if *is_reservation {
                    "reserved"
                } else {
                    "locked"
                }
            ),
            Warning::Saved(words) => words.clone(),
        }
    }
}

pub fn staleness_text(staleness: &Staleness) -> String {
    match staleness {
        Staleness::ConfigurationChanged { .. } => {
            "the configuration changed since the plan was made".into()
        }
        Staleness::NoBaseline => {
            "the configuration changed, and the plan was saved without what --rebase compares"
                .into()
        }
        Staleness::Edited { addr, edit } => edit_text(addr, edit),
        Staleness::StateMoved { planned, now } => {
            format!("the plan is for the state at {planned}, and the root's is now at {now}")
        }
        Staleness::ProviderVersionChanged {
            provider,
            planned,
            now,
        } => format!(
            "the version of the provider {} changed ({planned} -> {now})",
            provider.short()
        ),
        Staleness::OutputChanged { name, planned, now } => {
            format!("output {name} changed in state (revision {now}, plan expected {planned})")
        }
        // The log stores these words too, so the state has them.
        Staleness::State(conflict) => conflict.to_string(),
    }
}

/// The lines that follow the reasons why a plan is stale.
pub fn staleness_advice(reasons: &[Staleness]) -> Vec<String> {
    let mut lines = Vec::new();
    for reason in reasons {
        if let Staleness::ConfigurationChanged { files, may_rebase } = reason {
            lines.extend((!files.is_empty()).then(|| format!("Changed: {}", some_of(files))));
            lines.extend(may_rebase.then(|| {
                "With --rebase, apply goes ahead if the edits leave the plan's changes as they were."
                    .to_owned()
            }));
        }
    }
    lines
}

fn edit_text(addr: &Addr, edit: &Edit) -> String {
    let changed = |what: &str| format!("{addr}: {what} changed since the plan was made");
    match edit {
        Edit::Undeclared => format!("{addr} is no longer declared"),
        Edit::Attribute(name) => {
            format!(
                "{} no longer evaluates to what was reviewed",
                addr.field(name)
            )
        }
        Edit::DeclaredAgain(heir) if heir == addr => {
            format!("{addr} is declared again, and the plan removes it")
        }
        Edit::DeclaredAgain(heir) => {
            format!("{addr} is declared again as {heir}, and the plan removes it")
        }
        Edit::PerhapsDeclared => format!(
            "{addr} is in a group whose nodes cannot be listed yet, and the plan removes it"
        ),
        Edit::ToBeKept => format!("a removed block now keeps {addr}, and the plan destroys it"),
        Edit::Facet(facet) => changed(match facet {
            Facet::Type => "its type",
            Facet::Provider => "its provider",
            Facet::Dependencies => "its dependencies",
            Facet::CreateBeforeDestroy => "its create_before_destroy",
            Facet::PreventDestroy => "its prevent_destroy",
            Facet::IgnoreChanges => "its ignore_changes",
            Facet::ReplaceTriggeredBy => "its replace_triggered_by",
            Facet::Refresh => "its refresh age",
            Facet::From => "the address that it moves from",
            Facet::Import => "the id that it imports",
            Facet::Provisioners => "a provisioner",
        }),
    }
}

/// Such as `last applied by ci for alice at TIME, from commit 4f2a9c0e1b7d`.
pub(super) fn last_apply_text(last: &LastApply) -> String {
    const COMMIT_LENGTH: usize = 12;
    let mut text = "last applied".to_owned();
    text.extend(last.actor.iter().map(|actor| format!(" by {actor}")));
    text.extend(
        last.planned_by
            .iter()
            .map(|author| format!(" for {author}")),
    );
    text += &format!(" at {}", show_time(last.time));
    let commit = last.git_revision.iter();
    text.extend(commit.map(|commit| format!(", from commit {commit:.COMMIT_LENGTH$}")));
    text
}

/// The first few names, and how many more there are.
fn some_of(names: &[impl AsRef<str>]) -> String {
    const MOST_NAMED: usize = 10;
    let named: Vec<&str> = names.iter().take(MOST_NAMED).map(AsRef::as_ref).collect();
    match names.len() - named.len() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}

fn refresh_cause(cause: RefreshCause) -> &'static str {
    match cause {
        RefreshCause::All => "--refresh=all reads every record",
        RefreshCause::ApplyCutShort => "an apply of it was cut short",
        RefreshCause::ProviderReconfigured => "its provider's configuration changed",
        RefreshCause::Due => "the record is older than its refresh age",
    }
}

fn not_read(why: NotRead) -> String {
    match why {
        NotRead::RefreshOff => "not read: --refresh=false".into(),
        NotRead::ProviderConfigUnknown => {
            "not read: its provider's configuration is known only after apply".into()
        }
        NotRead::NotDue => "refresh skipped: the record is within its refresh age".into(),
        NotRead::NotReached { age, limit } => format!(
            "not read: the plan did not reach it; the record is {} old, its refresh age is {limit}",
            show_duration(age)
        ),
    }
}

fn unrecorded(kind: Recordless) -> &'static str {
    match kind {
        Recordless::Ephemeral => "an ephemeral resource is opened in every run",
        Recordless::Call => "a function is called in every run",
        Recordless::Provider => "a provider is started only when a node needs it",
        Recordless::Input => "it has no record, and is read in every run",
        Recordless::NewOutput => "not in the state: a new output",
        Recordless::SameOutput => "its value is the recorded one",
        Recordless::ChangedOutput => "its value differs from the recorded one, or is not known yet",
    }
}
