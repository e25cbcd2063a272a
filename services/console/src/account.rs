//! A person's own password, and the channels by which runs reach them.

use askama::Template;
use axum::extract::Path;
use clew_accounts::ChannelSummary;
use clew_delivery::{ChannelKind, Setup};
use clew_edge::channels;
use clew_identity::action::KeepAccount;
use serde_json::{Map, Value};

use crate::{
    console::{Console, Posted},
    fields::Fields,
    question::Question,
    show,
    sign_in::welcome,
    view::{Notice, Page, go, render},
};

const TAB: &str = "/account";

struct Field {
    name: &'static str,
    label: &'static str,
    is_secret: bool,
}

struct Channel {
    kind: ChannelKind,
    title: &'static str,
    fields: &'static [Field],
}

const CHANNELS: &[Channel] = &[
    Channel {
        kind: ChannelKind::Email,
        title: "Email",
        fields: &[Field { name: "address", label: "Address", is_secret: false }],
    },
    Channel {
        kind: ChannelKind::Slack,
        title: "Slack",
        fields: &[Field { name: "url", label: "Incoming webhook URL", is_secret: true }],
    },
    Channel {
        kind: ChannelKind::Telegram,
        title: "Telegram",
        fields: &[
            Field { name: "botToken", label: "Bot token", is_secret: true },
            Field { name: "chatId", label: "Chat id", is_secret: false },
        ],
    },
    Channel {
        kind: ChannelKind::Webhook,
        title: "Webhook",
        fields: &[Field { name: "url", label: "URL", is_secret: true }],
    },
];

#[derive(Template)]
#[template(path = "account.html")]
struct Account<'a> {
    console: &'a Console,
    notice: Notice,
    typed: &'a Fields,
    has_password: bool,
    saved: Vec<ChannelSummary>,
}

impl Account<'_> {
    fn channels(&self) -> impl Iterator<Item = (&Channel, Option<&ChannelSummary>)> {
        CHANNELS.iter().map(|each| (each, self.saved.iter().find(|saved| saved.kind == each.kind)))
    }
}

async fn page(console: &Console, notice: Notice, typed: &Fields) -> Page {
    let permit = console.permit::<KeepAccount>()?;
    let has_password = console.edge.accounts.has_password(&permit).await?;
    let saved =
        console.edge.accounts.list_channels(&permit, &permit.actor().user.to_string()).await?;
    render(notice.refusal(), &Account { console, notice, typed, has_password, saved })
}

pub(crate) async fn show(console: Console, query: Fields) -> Page {
    let done = "Your password is changed, and your other browsers are signed out.";
    let notice = query.filled("changed").map_or(Notice::None, |_| Notice::Done(done.into()));
    page(&console, notice, &Fields::default()).await
}

pub(crate) async fn change_password(Posted { console, form }: Posted) -> Page {
    let permit = console.permit()?;
    match console.edge.accounts.change_password(&permit, form.get("current"), form.get("new")).await
    {
        Ok(session) => {
            welcome(&console.edge, &console.visitor, &session, "/account?changed=1").await
        }
        Err(problem) => page(&console, Notice::Failed(problem), &form).await,
    }
}

pub(crate) async fn set_channel(
    Path(kind): Path<String>,
    Posted { console, form }: Posted,
) -> Page {
    let (permit, kind) = (console.permit::<KeepAccount>()?, channels::kind_named(&kind)?);
    let fields = CHANNELS.iter().filter(|each| each.kind == kind).flat_map(|each| each.fields);
    let given: Map<_, _> =
        fields.map(|field| (field.name.into(), form.get(field.name).trim().into())).collect();
    let saved = async {
        let setup: Setup = channels::setup(kind, &Value::Object(given))?;
        console.edge.accounts.set_channel(&permit, &permit.actor().user.to_string(), setup).await
    };
    match saved.await {
        Ok((_, None)) => go(TAB),
        Ok((_, Some(secret))) => {
            let lead = "Messages are signed with this secret. Copy it now: it is not shown again.";
            page(&console, Notice::secret(lead, secret.expose()), &Fields::default()).await
        }
        Err(problem) => page(&console, Notice::Failed(problem), &form).await,
    }
}

pub(crate) async fn delete_channel(
    Path(kind): Path<String>,
    Posted { console, form }: Posted,
) -> Page {
    let (permit, kind) = (console.permit::<KeepAccount>()?, channels::kind_named(&kind)?);
    if let Some(channel) = CHANNELS.iter().find(|it| it.kind == kind && !form.is_sure()) {
        return Question::new(&form, "Remove the channel", channel.title)
            .effect("Your runs send no more notifications or PINs there.")
            .effect("Its settings are deleted, and have to be typed again.")
            .ask();
    }
    console.edge.accounts.delete_channel(&permit, &permit.actor().user.to_string(), kind).await?;
    go(TAB)
}

pub(crate) async fn test_channel(
    Path(kind): Path<String>,
    Posted { console, form }: Posted,
) -> Page {
    let (permit, kind) = (console.permit::<KeepAccount>()?, channels::kind_named(&kind)?);
    let member = permit.actor().user.to_string();
    let tested = console.edge.accounts.test_channel(&permit, &member, kind).await;
    page(&console, tested.into(), &form).await
}
