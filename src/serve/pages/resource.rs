//! One resource: its attributes, its neighbours and its history.

use maud::{Markup, html};

use super::parts::{Tone, ago, badge, command, fact, figure, moment, more, notice, reason};
use super::{Failure, Subject, resources};
use crate::graph::Addr;
use crate::serve::{Edit, Notation};
use crate::state::admin::NodeChange;
use crate::state::{LogEntry, StoredNode};

const CHANGES: usize = 10;
const NEIGHBOURS: usize = 25;

pub async fn page(
    subject: Subject<'_>,
    addr: &Addr,
    notation: &dyn Notation,
) -> Result<Markup, Failure> {
    let Subject { state, status } = subject;
    if status.view.ensure_sound(addr).is_err() {
        return Ok(super::locks::damage(subject));
    }
    let missing = || Failure::NotFound(format!("{addr} is not in the state {}.", state.title()));
    let node = status.view.node(addr).ok_or_else(missing)?;
    let (changes, has_more) = state.history(addr, CHANGES).await?;
    let secrets = state.newest_secrets(&status.view, addr).await?;
    Ok(html! {
        div.heading { h2.addr { (addr) } div.badges { (resources::flags(subject, node)) } }
        @for call in &node.unsettled {
            (notice(Tone::Bad, "A call's result is unknown", html! { p { "The " (call.in_doubt(addr)) "." } }))
        }
        section.card { (facts(subject, node)) }
        @if !status.is_sealed && node.is_occupied() {
            h2.section { "Dependencies" }
            (drawing(subject, node))
        }
        @if let Some(record) = &node.record {
            h2.section { "Attributes" }
            pre.card { (notation.record(addr, record, status.language)) }
        }
        @if !changes.is_empty() { h2.section { "History" } }
        @for (entry, change) in &changes { (revision(subject, entry, change, &secrets, notation)) }
        @if has_more {
            p.advice { "These are its newest changes. This lists them all:" }
            (command(&state.commands.state(&["log", addr.as_str(), "--all"])))
        }
    })
}

fn facts(subject: Subject<'_>, node: &StoredNode) -> Markup {
    let now = subject.status.time;
    html! {
        dl.facts {
            @if let Some(record) = &node.record {
                (fact("Type", Some(html! { code { @if !record.is_managed() { "data " } (record.type_name) } })))
                (fact("Provider", Some(html! {
                    (record.provider) " " span.quiet { (record.provider_version.as_deref().unwrap_or_default()) }
                })))
                (fact("Applied", Some(moment(record.applied_at, now))))
                (fact("Last read", record.refreshed_at.map(|time| moment(time, now))))
                (fact("Drifted", record.drifted_at.map(|time| moment(time, now))))
            } @else if node.sealed.is_some() {
                (fact("Record", Some("Encrypted, and the key is not at hand.")))
            } @else if let Some(target) = &node.moved_to {
                (fact("Moved to", Some(subject.address(target))))
            } @else {
                (fact("Record", Some("No object is recorded at this address.")))
            }
            (fact("Revision", Some(node.revision)))
        }
    }
}

/// The style sheet draws the lines, so that long addresses wrap and a narrow window can stack them.
fn drawing(subject: Subject<'_>, node: &StoredNode) -> Markup {
    let neighbours = subject.status.neighbours(node);
    let side = |class: &str, name: &str, addrs: &[&Addr]| {
        html! {
            h3.(class) { (name) " " span.count { (figure(addrs.len())) } }
            ul.(class) {
                @for addr in addrs.iter().take(NEIGHBOURS) { li { (subject.address(addr)) } }
                (more(addrs.len(), NEIGHBOURS))
            }
        }
    };
    html! {
        figure.card.drawing {
            (side("needs", "It depends on", &neighbours.dependencies))
            div.self.needs[!neighbours.dependencies.is_empty()].needed[!neighbours.dependents.is_empty()] {
                span.addr { (node.addr) }
            }
            (side("needed", "Depending on it", &neighbours.dependents))
        }
    }
}

fn revision(
    subject: Subject<'_>,
    entry: &LogEntry,
    change: &NodeChange,
    newest_secrets: &[String],
    notation: &dyn Notation,
) -> Markup {
    let (status, logged) = (subject.status, &change.logged);
    let class = |edit| match edit {
        Edit::None => None,
        Edit::Added => Some("added"),
        Edit::Removed => Some("removed"),
        Edit::Changed => Some("changed"),
    };
    html! {
        section.card {
            header {
                (badge(Tone::Plain, logged.action.to_string()))
                h2 { (entry.invocation.actor) " " span.quiet { (ago(entry.started, status.time)) } }
                span.aside.quiet { "r" (logged.from) " → r" (logged.to) " · " code { (entry.id) } }
            }
            @if let Some(reason) = reason(entry) { p { (reason) } }
            @match (&change.before, &change.after) {
                _ if status.is_sealed => {},
                (Some(before), Some(after)) => {
                    @let lines = notation.difference([before, after], newest_secrets, status.language);
                    @if !lines.is_empty() {
                        pre.diff { @for (edit, line) in lines { span class=[class(edit)] { (line) "\n" } } }
                    }
                }
                _ => p.quiet { "These revisions are not in the history." },
            }
        }
    }
}
