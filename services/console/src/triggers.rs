//! Triggers: whether each works, what it has done, and its settings.

use askama::Template;
use axum::extract::Path;
use clew_delivery::SigningSecret;
use clew_identity::action::ManageTriggers;
use clew_protocol::{
    Firing, FiringOutcome, Problem, Provider, Result, Trial, TrialEvent, Trigger, TriggerName,
    links,
};
use clew_triggers::FiringQuery;

use crate::{
    console::{Console, LongPosted, Posted},
    fields::Fields,
    once::unchanged,
    question::Question,
    show,
    trigger_form::{Control, MAIN, MORE, as_typed, settings_in},
    view::{Notice, Page, go, moment, named, render},
};

const TAB: &str = "/triggers";
const TRIGGERS_SHOWN: u32 = 100;
const FIRINGS_SHOWN: u32 = 30;

#[derive(Template)]
#[template(path = "triggers.html")]
struct Triggers<'a> {
    console: &'a Console,
    notice: Notice,
    typed: &'a Fields,
    triggers: Vec<Trigger>,
    has_more: bool,
    may_manage: bool,
}

#[derive(Template)]
#[template(path = "trigger.html")]
struct Detail<'a> {
    console: &'a Console,
    notice: Notice,
    query: &'a Fields,
    typed: &'a Fields,
    /// Whether `typed` is what was sent, and not what is stored.
    is_unsaved: bool,
    trigger: Trigger,
    firings: Vec<Firing>,
    has_more: bool,
    trial: Option<Trial>,
    may_manage: bool,
}

fn tone(word: &str) -> &'static str {
    match word {
        "started" | "signalled" | "active" => "good",
        "failed" | "failing" | "refusing" => "bad",
        "queued" | "paused" => "warn",
        _ => "",
    }
}

fn cut<T>(mut items: Vec<T>, limit: u32) -> (Vec<T>, bool) {
    let has_more = items.len() > limit as usize;
    items.truncate(limit as usize);
    (items, has_more)
}

async fn overview(console: &Console, notice: Notice, typed: &Fields) -> Page {
    let (permit, after) = (console.permit()?, typed.parsed("after")?);
    let triggers = console.edge.triggers.list(&permit, after.as_ref(), false, TRIGGERS_SHOWN + 1);
    let (triggers, has_more) = cut(triggers.await?, TRIGGERS_SHOWN);
    let may_manage = console.may::<ManageTriggers>();
    render(notice.refusal(), &Triggers { console, notice, typed, triggers, has_more, may_manage })
}

pub(crate) async fn list(console: Console, query: Fields) -> Page {
    overview(&console, Notice::None, &query).await
}

pub(crate) async fn create(LongPosted(Posted { console, mut form }): LongPosted) -> Page {
    let (permit, triggers) = (console.permit()?, &console.edge.triggers);
    let needs_secret = form.get("from") != "schedule" && form.get("on.secret").trim().is_empty();
    let secret = needs_secret.then(SigningSecret::generate);
    if let Some(secret) = &secret {
        form.0.insert(0, ("on.secret".into(), secret.expose().into()));
    }
    let made = async {
        let name = form.get("name").trim().parse()?;
        if triggers.get(&console.permit()?, &name).await.is_ok() {
            return Err(Problem::invalid(format!(
                "The trigger '{name}' exists. Choose another name."
            )));
        }
        Ok(triggers.set(&permit, &name, settings_in(&form)?).await?.0)
    };
    match (made.await, secret) {
        (Ok(trigger), None) => go(&links::trigger(&trigger.name)),
        (Ok(trigger), Some(secret)) => {
            let notice = match trigger.settings.on.webhook {
                Some(provider @ (Provider::Slack | Provider::Linear)) => Notice::Done(format!(
                    "{} makes its own secret. Save that under Settings, below.",
                    provider.title()
                )),
                _ => {
                    let lead = "Give its provider the URL, and this secret. Copy it now: it is not shown again.";
                    Notice::secret(lead, secret.expose())
                }
            };
            page(&console, &trigger.name, (notice, None), &Fields::default(), None).await
        }
        (Err(problem), _) => overview(&console, Notice::Failed(problem), &form).await,
    }
}

async fn page(
    console: &Console,
    name: &TriggerName,
    (notice, trial): (Notice, Option<Trial>),
    query: &Fields,
    unsaved: Option<&Fields>,
) -> Page {
    let (permit, triggers) = (console.permit()?, &console.edge.triggers);
    let trigger = triggers.get(&permit, name).await?;
    let outcome = query.filled("outcome").map(|_| query.choice("outcome")).transpose()?;
    let wanted = FiringQuery { outcome, before: query.parsed("before")?, limit: FIRINGS_SHOWN + 1 };
    let (firings, has_more) = cut(triggers.firings(&permit, name, wanted).await?, FIRINGS_SHOWN);
    let stored = as_typed(&trigger.settings);
    let page = Detail {
        typed: unsaved.unwrap_or(&stored),
        is_unsaved: unsaved.is_some(),
        may_manage: console.may::<ManageTriggers>(),
        console,
        notice,
        query,
        trigger,
        firings,
        has_more,
        trial,
    };
    render(page.notice.refusal(), &page)
}

pub(crate) async fn show(Path(name): Path<String>, console: Console, query: Fields) -> Page {
    page(&console, &named(&name)?, (Notice::None, None), &query, None).await
}

pub(crate) async fn change(Path(name): Path<String>, LongPosted(posted): LongPosted) -> Page {
    let (Posted { console, form }, name) = (&posted, named(&name)?);
    let (permit, triggers) = (console.permit()?, &console.edge.triggers);
    let trigger = triggers.get(&console.permit()?, &name).await?;
    match form.get("action") {
        "delete" if !form.is_sure() => Question::new(form, "Delete the trigger", &name)
            .effect("Its runs go on. Its queued firings are given up.")
            .effects(trigger.url.map(|_| "Its URL ends for good.".into()))
            .ask(),
        "delete" => triggers.delete(&permit, &name).await.map(|()| go(TAB))?,
        action @ ("pause" | "resume") => {
            triggers.pause(&permit, &name, action == "pause").await?;
            go(&links::trigger(&name))
        }
        "try" => {
            let trial = async { triggers.try_event(&permit, &name, pasted(form)?).await };
            let shown = trial
                .await
                .map_or_else(|it| (Notice::Failed(it), None), |it| (Notice::None, Some(it)));
            unchanged(page(console, &name, shown, form, None).await)
        }
        _ => {
            let saved = async { triggers.set(&permit, &name, settings_in(form)?).await };
            let Err(problem) = saved.await else { return go(&links::trigger(&name)) };
            page(console, &name, (Notice::Failed(problem), None), &Fields::default(), Some(form))
                .await
        }
    }
}

fn pasted(form: &Fields) -> Result<TrialEvent> {
    let event_type = form.filled("eventType").map(|kind| kind.trim().into());
    Ok(TrialEvent { event: form.json("event")?, event_type })
}
