//! The organization's webhooks, and the events that could not be delivered to them.

use askama::Template;
use axum::extract::Path;
use clew_edge::json;
use clew_identity::action::ManageWebhooks;
use clew_store::{DeadLetter, Delivery, WebhookRow};
use serde_json::json;

use crate::{
    console::{Console, Posted},
    fields::Fields,
    question::Question,
    show,
    view::{Notice, Page, go, render},
};

const TAB: &str = "/webhooks";
const EVENTS: [&str; 4] = ["run.started", "run.waiting", "run.completed", "run.stopped"];
const DEAD_LETTERS_PER_PAGE: u32 = 50;

#[derive(Template)]
#[template(path = "webhooks.html")]
struct Webhooks<'a> {
    console: &'a Console,
    notice: Notice,
    typed: &'a Fields,
    webhooks: Vec<Shown>,
    may_manage: bool,
}

struct Shown {
    webhook: WebhookRow,
    deliveries: Vec<Delivery>,
    dead: Vec<DeadLetter>,
    /// The query for the dead letters that follow.
    older: Option<String>,
}

async fn page(console: &Console, notice: Notice, typed: &Fields) -> Page {
    let (permit, mut webhooks) = (console.permit()?, Vec::new());
    for webhook in console.edge.accounts.list_webhooks(&permit).await? {
        let id = webhook.id.to_string();
        let (accounts, after) = (&console.edge.accounts, typed.json(&id)?);
        let mut dead =
            accounts.dead_letters(&permit, &id, after, DEAD_LETTERS_PER_PAGE + 1).await?;
        let has_more = dead.len() > DEAD_LETTERS_PER_PAGE as usize && dead.pop().is_some();
        let last = dead.last().filter(|_| has_more);
        let older = last.map(|it| Fields::default().with(&id, json!([it.died_at, it.id])));
        let deliveries = accounts.webhook_deliveries(&permit, &id).await?;
        webhooks.push(Shown { webhook, deliveries, dead, older });
    }
    let may_manage = console.may::<ManageWebhooks>();
    render(notice.refusal(), &Webhooks { console, notice, typed, webhooks, may_manage })
}

pub(crate) async fn list(console: Console, query: Fields) -> Page {
    page(&console, Notice::None, &query).await
}

pub(crate) async fn test(Path(id): Path<String>, Posted { console, form }: Posted) -> Page {
    let tested = console.edge.accounts.test_webhook(&console.permit()?, &id).await;
    page(&console, tested.into(), &form).await
}

pub(crate) async fn create(Posted { console, form }: Posted) -> Page {
    let permit = console.permit()?;
    let new = json!({"url": form.get("url").trim(), "events": Vec::from_iter(form.all("event"))});
    let created =
        async { console.edge.accounts.create_webhook(&permit, json::typed("", &new)?).await };
    match created.await {
        Ok((_, secret)) => {
            let lead = "Events are signed with this secret. Copy it now: it is not shown again.";
            page(&console, Notice::secret(lead, secret.expose()), &Fields::default()).await
        }
        Err(problem) => page(&console, Notice::Failed(problem), &form).await,
    }
}

pub(crate) async fn delete(Path(id): Path<String>, Posted { console, form }: Posted) -> Page {
    let permit = console.permit()?;
    if !form.is_sure() {
        return Question::new(&form, "Delete the webhook", form.get("origin"))
            .effect("It is sent nothing more, not even the events that still wait for it.")
            .effect("If you add it again, it gets another secret.")
            .ask();
    }
    console.edge.accounts.delete_webhook(&permit, &id).await?;
    go(TAB)
}

pub(crate) async fn enable(Path(id): Path<String>, Posted { console, .. }: Posted) -> Page {
    console.edge.accounts.enable_webhook(&console.permit()?, &id).await?;
    go(TAB)
}

pub(crate) async fn redeliver(Path(id): Path<String>, Posted { console, form }: Posted) -> Page {
    let queued =
        console.edge.accounts.redeliver(&console.permit()?, &id, Default::default()).await?;
    page(&console, Notice::Done(format!("{queued} event(s) will be sent again.")), &form).await
}
