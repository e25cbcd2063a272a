//! Pools of hosted agents: how much work each has, and its settings.

use std::str::FromStr;

use askama::Template;
use axum::extract::Path;
use clew_identity::action::ManagePools;
use clew_protocol::{DailyLimit, Pool, PoolSettings, Problem, Result, ShownSettings, excerpt};

use crate::{
    console::{Console, Posted},
    fields::Fields,
    question::Question,
    show,
    view::{Notice, Page, go, render},
};

const TAB: &str = "/pools";
/// For `starters`, where a blank means everybody.
const NOBODY: &str = "-";

/// The name, the label and the placeholder of each field of a pool's form.
const SETTINGS: [(&str, &str, &str); 8] = [
    ("members", "Members, who take its steps", "Handles, with commas between"),
    ("starters", "Starters, who may send it work, or - for nobody", "Every member"),
    (
        "watchers",
        "Watchers, who hear when a service account's run needs a person",
        "The administrators",
    ),
    ("leaseSeconds", "Lease, in seconds", "60"),
    ("maxLapses", "Claims in a row with no accepted answer, before a run is parked", "3"),
    ("maxActive", "Most claims at once", "No limit"),
    ("tokensPerDay", "Most tokens in a day", "No limit"),
    ("usdPerDay", "Most dollars in a day", "No limit"),
];

#[derive(Template)]
#[template(path = "pools.html")]
struct Pools<'a> {
    console: &'a Console,
    notice: Notice,
    typed: &'a Fields,
    pools: Vec<Pool>,
    may_manage: bool,
}

#[derive(Template)]
#[template(path = "pool.html")]
struct Settings<'a> {
    console: &'a Console,
    notice: Notice,
    typed: &'a Fields,
    name: &'a str,
}

async fn page(console: &Console, notice: Notice, typed: &Fields) -> Page {
    let pools = console.edge.dispatch.pools(&console.permit()?).await?;
    let may_manage = console.may::<ManagePools>();
    render(notice.refusal(), &Pools { console, notice, typed, pools, may_manage })
}

pub(crate) async fn list(console: Console) -> Page {
    page(&console, Notice::None, &Fields::default()).await
}

pub(crate) async fn create(Posted { console, form }: Posted) -> Page {
    let (permit, dispatch) = (console.permit()?, &console.edge.dispatch);
    let made = async {
        let name = form.get("name").trim().parse()?;
        if dispatch.pool(&console.permit()?, name).await.is_ok() {
            return Err(Problem::invalid(format!(
                "The pool '{name}' exists. Choose another name."
            )));
        }
        dispatch.set_pool(&permit, name, settings_in(&form)?).await
    };
    match made.await {
        Ok(_) => go(TAB),
        Err(problem) => page(&console, Notice::Failed(problem), &form).await,
    }
}

pub(crate) async fn show(Path(name): Path<String>, console: Console) -> Page {
    console.permit::<ManagePools>()?;
    let pool = console.edge.dispatch.pool(&console.permit()?, name.parse()?).await?;
    let typed = &as_typed(pool.settings);
    render(None, &Settings { console: &console, notice: Notice::None, typed, name: &name })
}

pub(crate) async fn change(Path(name): Path<String>, Posted { console, form }: Posted) -> Page {
    let (permit, dispatch) = (console.permit()?, &console.edge.dispatch);
    let pool = dispatch.pool(&console.permit()?, name.parse()?).await?.name;
    if form.get("action") == "delete" && !form.is_sure() {
        return Question::new(&form, "Delete the pool", pool)
            .effect("Its runners get no more work, and no run can be started in it, by a trigger either.")
            .ask();
    }
    let changed = async {
        match form.get("action") {
            "delete" => dispatch.delete_pool(&permit, pool).await,
            _ => dispatch.set_pool(&permit, pool, settings_in(&form)?).await.map(drop),
        }
    };
    let Err(problem) = changed.await else { return go(TAB) };
    let notice = Notice::Failed(problem);
    render(notice.refusal(), &Settings { console: &console, notice, typed: &form, name: &name })
}

fn settings_in(form: &Fields) -> Result<PoolSettings> {
    let names = |field| -> Vec<_> {
        form.get(field).split([',', ' ']).filter(|name| !name.is_empty()).map(Into::into).collect()
    };
    Ok(PoolSettings {
        members: names("members"),
        starters: match form.get("starters").trim() {
            NOBODY => Some(Vec::new()),
            _ => Some(names("starters")).filter(|all| !all.is_empty()),
        },
        watchers: names("watchers"),
        lease_seconds: number(form, "leaseSeconds")?,
        max_lapses: number(form, "maxLapses")?,
        max_active: number(form, "maxActive")?,
        spend_limit: Some(DailyLimit {
            tokens_per_day: number(form, "tokensPerDay")?,
            usd_per_day: amount(form, "usdPerDay")?,
        }),
    })
}

/// `None` if it is blank.
pub(crate) fn number<T: FromStr>(form: &Fields, field: &str) -> Result<Option<T>> {
    let text = form.get(field).trim();
    let unfit = |_| {
        let text = excerpt(text, 40);
        Problem::invalid(format!(
            "`{field}`: '{text}' is no whole number, or is too large. Write it in digits alone."
        ))
    };
    (!text.is_empty()).then(|| text.parse().map_err(unfit)).transpose()
}

/// Of dollars or of time. `None` if it is blank.
pub(crate) fn amount<T: FromStr<Err = Problem>>(form: &Fields, field: &str) -> Result<Option<T>> {
    Some(form.get(field).trim()).filter(|text| !text.is_empty()).map(str::parse).transpose()
}

fn as_typed(pool: ShownSettings) -> Fields {
    let values = [
        Some(pool.members.join(", ")),
        pool.starters.map(|all| if all.is_empty() { NOBODY.into() } else { all.join(", ") }),
        Some(pool.watchers.join(", ")),
        Some(pool.lease_seconds.to_string()),
        Some(pool.max_lapses.to_string()),
        pool.max_active.map(|most| most.to_string()),
        pool.spend_limit.tokens_per_day.map(|most| most.to_string()),
        pool.spend_limit.usd_per_day.map(|most| most.to_string()),
    ];
    let filled = |((name, ..), value): ((&str, _, _), Option<_>)| Some((name.into(), value?));
    Fields(SETTINGS.into_iter().zip(values).filter_map(filled).collect())
}
