//! Reads approval, evidence and wait nodes.

use std::time::Duration;

use super::{
    field::{Field, Object},
    routing::condition,
};
use crate::{
    definition::{Action, Check, HoldKind, HoldNode},
    text::{Scanner, is_id},
};

const MAX_APPROVERS: u32 = 50;
const MAX_NAME_CHARS: usize = 64;
const MAX_EMAIL_CHARS: usize = 254;
const ROLES: [&str; 3] = ["owner", "admin", "member"];
const DAY: u64 = 24 * 60 * 60;
const LONGEST_WAIT: Duration = Duration::from_secs(365 * DAY);
const CHECK_DEADLINE: Duration = Duration::from_secs(60 * 60);
const CHECK_PERIOD: Duration = Duration::from_secs(30);

pub(super) fn approval(node: &Object<'_>) -> Action {
    let subject = node.required("subject");
    subject.filled_string();
    let listed = node.read("approvers", |list| list.items_within(1..=MAX_APPROVERS as usize));
    let approvers: Vec<_> = listed.iter().flatten().map(approver).collect();
    let is_open = approvers.is_empty() || approvers.iter().any(|it| it.starts_with("role:"));
    let quorum = node.read("quorum", |field| {
        let quorum = field.integer(1..=MAX_APPROVERS);
        field
            .ensure(is_open || quorum as usize <= approvers.len(), "at most the approvers' number");
        quorum
    });
    let quorum = quorum.unwrap_or(1);
    let not_starter = node.read("notStarter", |field| {
        let not_starter = field.boolean();
        let takes_all = quorum > 1 && !is_open && quorum as usize == approvers.len();
        if not_starter && takes_all {
            field.warn(
                "quorum-needs-starter",
                "It takes every approver, so a run that one of them starts can never pass.",
                "Name another approver, or lower \"quorum\".",
            );
        }
        not_starter
    });
    let not_starter = not_starter.unwrap_or_default();
    let kind = HoldKind::Approval { subject: subject.template(), approvers, quorum, not_starter };
    gate(node, kind, None)
}

fn approver(field: &Field<'_>) -> String {
    let is_approver = |text: &str| match text.strip_prefix("role:") {
        Some(role) => ROLES.contains(&role),
        None if text.contains('@') => {
            text.len() <= MAX_EMAIL_CHARS
                && !text.starts_with('@')
                && !text.contains(|c: char| c.is_control() || c.is_whitespace())
        }
        None => is_name(text),
    };
    let expected = "a handle, an email address, or one of role:owner, role:admin, role:member";
    field.string_that(is_approver, expected).to_lowercase()
}

/// Only the fields of its own kind are asked for, so those of the other are unknown.
pub(super) fn evidence(node: &Object<'_>) -> Action {
    let kind = node.required("kind").one_of(&["checked", "attested"]);
    if kind != "checked" {
        // With no kind to go by, neither kind's fields are unknown.
        let either = ["endpoint", "parameters", "passWhen", "failWhen", "pollEvery"];
        either.into_iter().filter(|_| kind != "attested").for_each(|key| drop(node.optional(key)));
        let issuer = name(&node.required("issuer"));
        let commit = node.required("commit").template();
        return gate(node, HoldKind::Attestation { issuer, commit }, None);
    }
    let parameters = node.read("parameters", Field::entries).unwrap_or_default();
    let check = Check {
        endpoint: name(&node.required("endpoint")),
        parameters: parameters.iter().map(|(key, it)| ((*key).into(), it.template())).collect(),
        pass_when: condition(&node.required("passWhen")),
        fail_when: node.read("failWhen", condition),
        poll_every: node.read("pollEvery", length).unwrap_or(CHECK_PERIOD),
    };
    gate(node, HoldKind::Check(check), Some(CHECK_DEADLINE))
}

fn gate(node: &Object<'_>, kind: HoldKind, deadline: Option<Duration>) -> Action {
    Action::Hold(Box::new(HoldNode {
        kind,
        expires_after: node.read("expiresAfter", length).or(deadline),
        is_bypassable: node.read("bypassable", Field::boolean).unwrap_or_default(),
    }))
}

pub(super) fn wait(node: &Object<'_>) -> Action {
    let (duration, signal) = (node.read("duration", length), node.read("signal", name));
    if duration.is_some() == signal.is_some() {
        node.field.error(
            "invalid-wait",
            "A wait needs either \"duration\" or \"signal\", and not both.",
            "To wait for a signal for a time, give it \"expiresAfter\".",
        );
    }
    let deadline = node.read("expiresAfter", |field| {
        field.ensure(duration.is_none(), "left out of a wait that has a \"duration\"");
        length(field)
    });
    Action::Hold(Box::new(HoldNode {
        kind: signal.map_or(HoldKind::Time, |name| HoldKind::Signal { name }),
        expires_after: duration.or(deadline),
        is_bypassable: true,
    }))
}

fn is_name(text: &str) -> bool {
    is_id(text) && text.len() <= MAX_NAME_CHARS
}

fn name(field: &Field<'_>) -> String {
    field.string_that(is_name, "a name of up to 64 of a-z, 0-9 and -").to_owned()
}

pub(super) fn length(field: &Field<'_>) -> Duration {
    let expected = "a time of up to 365 days, such as \"30s\", \"45m\", \"2h\" or \"3d\"";
    let text = field.string_that(|text| parse_length(text).is_some(), expected);
    parse_length(text).unwrap_or(LONGEST_WAIT)
}

fn parse_length(text: &str) -> Option<Duration> {
    let mut scanner = Scanner::new(text);
    let count: u32 = scanner.take_while(|c| c.is_ascii_digit()).parse().ok().filter(|n| *n > 0)?;
    let seconds = match scanner.rest() {
        "s" => 1,
        "m" => 60,
        "h" => 60 * 60,
        "d" => DAY,
        _ => return None,
    };
    Some(Duration::from_secs(u64::from(count) * seconds)).filter(|it| *it <= LONGEST_WAIT)
}
