//! Who has caused an event, as far as its provider says, and whether their events count.

use std::borrow::Cow;

use chrono::DateTime;
use clew_json::Node;
use clew_protocol::{Provider, Senders, excerpt};

use crate::event::{at, text};

/// A template's labels are put on within this long.
const AT_CREATION_SECONDS: i64 = 10 * 60;

#[derive(Debug, Default)]
pub(crate) struct Sender<'a> {
    /// Never a display name, which anybody can choose.
    names: Vec<&'a str>,
    is_bot: bool,
    is_outsider: bool,
}

impl<'a> Sender<'a> {
    pub(crate) fn of(provider: Provider, event: Node<'a>) -> Self {
        match provider {
            Provider::Github => github(event),
            Provider::Gitlab => gitlab(event),
            Provider::Slack => slack(event),
            Provider::Linear => linear(event),
            Provider::Jira => jira(event),
            Provider::Standard => Self::default(),
        }
    }

    pub(crate) fn name(&self) -> Option<Cow<'a, str>> {
        self.names.first().map(|name| excerpt(name, 100))
    }

    /// Why their event does not count, if it does not.
    pub(crate) fn objection(&self, rules: &Senders) -> Option<String> {
        let is_in = |list: &[String]| {
            let listed = list.iter().map(|name| name.trim().trim_start_matches('@'));
            listed.into_iter().any(|it| self.names.iter().any(|name| name.eq_ignore_ascii_case(it)))
        };
        let (what, way_in) = if is_in(&rules.never) {
            ("is in `senders.never`", None)
        } else if is_in(&rules.also) || is_in(&rules.only) {
            return None;
        } else if !rules.only.is_empty() {
            ("is not in `senders.only`", None)
        } else if self.is_bot {
            Some(("is a bot", Some("bots"))).filter(|_| !rules.bots)?
        } else {
            Some(("is an outsider", Some("outsiders")))
                .filter(|_| self.is_outsider && !rules.outsiders)?
        };
        let name = self.name().map(|name| format!(" {name}")).unwrap_or_default();
        let way_in =
            way_in.map(|all| format!(" `senders.also` or `senders.{all}` would let it count."));
        Some(format!("The sender{name} {what}.{}", way_in.unwrap_or_default()))
    }
}

fn names<'a>(value: Node<'a>, paths: &[&str]) -> Vec<&'a str> {
    paths.iter().filter_map(|path| text(value, path)).collect()
}

fn has_any(value: Node<'_>, paths: &[&str]) -> bool {
    paths.iter().any(|path| at(value, path).is_some())
}

/// `author_association` is that of whoever wrote the issue or the comment, who need not be the sender.
fn github(event: Node<'_>) -> Sender<'_> {
    let login = text(event, "sender.login");
    let written = ["comment", "review", "pull_request", "issue", "discussion"];
    let written = written.into_iter().find_map(|name| at(event, name)).unwrap_or_default();
    let is_outsiders = text(written, "author_association")
        .is_some_and(|standing| !["OWNER", "MEMBER", "COLLABORATOR"].contains(&standing));
    let is_author = text(written, "user.login").zip(login).is_none_or(|(author, it)| author == it);
    let is_as_author = match text(event, "action").unwrap_or_default() {
        // Whoever can push to a fork causes `synchronize`.
        "opened" | "created" | "submitted" | "synchronize" => true,
        // These take the right to triage, unless a template does them in its user's name.
        "labeled" | "unlabeled" | "assigned" | "unassigned" | "milestoned" | "typed" => {
            login.is_some() && text(written, "user.login") == login && is_just_created(written)
        }
        _ => is_author,
    };
    Sender {
        names: login.into_iter().collect(),
        is_bot: text(event, "sender.type") == Some("Bot")
            || login.is_some_and(|login| login.ends_with("[bot]")),
        is_outsider: is_outsiders && is_as_author,
    }
}

fn is_just_created(written: Node<'_>) -> bool {
    let time = |field| DateTime::parse_from_rfc3339(text(written, field)?).ok();
    let age = time("updated_at").zip(time("created_at")).map(|(now, then)| now - then);
    age.is_some_and(|age| age.num_seconds() < AT_CREATION_SECONDS)
}

/// It marks no bot, but gives the accounts of tokens and services names of a pattern.
fn gitlab(event: Node<'_>) -> Sender<'_> {
    let names = names(event, &["user.username", "user_username"]);
    let is_bot = |name: &&str| {
        let is_number = |word: &str| word.bytes().all(|byte| byte.is_ascii_digit());
        match name.splitn(4, '_').collect::<Vec<_>>()[..] {
            ["project" | "group", id, bot, ..] => {
                is_number(id) && bot.strip_prefix("bot").is_some_and(is_number)
            }
            ["service", "account", ..] | ["alert-bot" | "GitLabDuo"] => true,
            _ => false,
        }
    };
    // Service Desk files what anybody mails to it.
    Sender { is_bot: names.iter().any(is_bot), is_outsider: names.contains(&"support-bot"), names }
}

fn slack(envelope: Node<'_>) -> Sender<'_> {
    let event = at(envelope, "event").unwrap_or(envelope);
    // An edit or a deletion has the message within it.
    let is_about_message = text(event, "type") == Some("message");
    let inner = at(event, "message").or(at(event, "previous_message")).filter(|_| is_about_message);
    let said = inner.unwrap_or(event);
    let installed = at(envelope, "authorizations").and_then(|all| all.items().next());
    let installed = installed.unwrap_or_default();

    let own_team = text(installed, "team_id").or(text(envelope, "team_id"));
    let teams = names(said, &["user_team", "team", "user.team_id"]).into_iter().next();
    let teams = teams.zip(own_team.or(text(envelope, "team.id")));
    // The workspaces of one Enterprise Grid differ too, in channels that are not shared outside.
    let may_be_shared = at(envelope, "is_ext_shared_channel") != Some(Node::Bool(false));
    let is_true = |value, path| at(value, path) == Some(Node::Bool(true));
    let is_app_itself = is_true(installed, "is_bot")
        && text(said, "user").is_some_and(|user| text(installed, "user_id") == Some(user));
    Sender {
        names: names(said, &["user", "user_id", "user.id", "bot_id"]),
        is_bot: is_app_itself
            || has_any(said, &["bot_id", "bot_profile"])
            || text(said, "subtype") == Some("bot_message"),
        is_outsider: (may_be_shared && teams.is_some_and(|(theirs, own)| theirs != own))
            || is_true(said, "user_profile.is_restricted"),
    }
}

/// What `data` says of its creator is true of the sender only at its creation.
fn linear(event: Node<'_>) -> Sender<'_> {
    let kind = text(event, "actor.type").map(str::to_ascii_lowercase);
    let is_new = text(event, "action") == Some("create");
    let externals = ["data.externalUserId", "data.externalUserCreatorId"];
    let is_outsider = kind.as_deref().is_some_and(|kind| kind.starts_with("external"))
        || (is_new && has_any(event, &externals));
    let is_program =
        kind.is_some_and(|kind| kind != "user") || (is_new && has_any(event, &["data.botActor"]));
    Sender {
        names: names(event, &["actor.email", "actor.id"]),
        is_bot: is_program && !is_outsider,
        is_outsider,
    }
}

fn jira(event: Node<'_>) -> Sender<'_> {
    let places = ["user", "comment.updateAuthor", "comment.author", "worklog.updateAuthor"];
    let user = places.into_iter().find_map(|path| at(event, path)).unwrap_or_default();
    Sender {
        names: names(user, &["emailAddress", "name", "accountId"]),
        is_bot: text(user, "accountType") == Some("app"),
        is_outsider: text(user, "accountType") == Some("customer"),
    }
}
