//! An argument that a call would ignore is refused. Whoever sent it meant something by it, such as
//! `dryRun` on a deletion, and would believe that it had been heeded.

use clew_json::{AsNode, Node};
use clew_protocol::{Problem, Result, excerpt};

const MAX_NAMED: usize = 10;

/// `unread` is what the call has no use for. Blank ones pass, since some models must fill in every
/// argument. `taken` names what it does have a use for, and is only asked for a refusal.
pub fn refuse<'a>(
    unread: impl IntoIterator<Item = (&'a str, impl AsNode)>,
    taken: impl IntoIterator<Item = &'a str>,
) -> Result<()> {
    let meant = unread.into_iter().filter(|(_, value)| !is_blank(value.node()));
    let ignored = listed(meant.map(|(name, _)| name).take(MAX_NAMED));
    if ignored.is_empty() {
        return Ok(());
    }
    let taken = Some(listed(taken)).filter(|names| !names.is_empty());
    Err(Problem::invalid(format!(
        "This call does not take {ignored}, so nothing was done. It takes {}.",
        taken.as_deref().unwrap_or("no arguments"),
    )))
}

/// The `teleportTo` of a step, of which a blank one is none. A teleport leaves its step unanswered,
/// so an answer that came with it would be lost.
pub fn teleport_target(given: Option<String>, input: Node<'_>) -> Result<Option<String>> {
    let target = given.filter(|target| !target.trim().is_empty());
    Problem::check_length("teleportTo", target.as_deref().unwrap_or_default(), 1_000)?;
    if target.is_none() || is_blank(input) {
        return Ok(target);
    }
    Err(Problem::invalid(
        "A call with `teleportTo` does not take `input`, so nothing was done. Jump without it, \
         and then answer the teleport's own step.",
    ))
}

fn listed<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let quoted = names.into_iter().map(|name| format!("`{}`", excerpt(name, 60)));
    quoted.collect::<Vec<_>>().join(", ")
}

/// Also as text, which is all that a query or a form can hold.
pub fn is_blank(value: Node<'_>) -> bool {
    match value {
        Node::Null => true,
        Node::Bool(flag) => !flag,
        Node::Number(number) => number.as_f64() == 0.0,
        Node::String(text) => matches!(text.trim(), "" | "null" | "false" | "0" | "[]" | "{}"),
        Node::Array(items) => items.is_empty(),
        Node::Object(_) => value.children().all(is_blank),
    }
}
