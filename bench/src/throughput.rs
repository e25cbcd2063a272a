//! Steps a second. A machine's speed drifts, so each round measures everything that is compared,
//! and each ratio is taken within a round.

use std::time::Duration;

use anyhow::Result;
use clew_load::{Tally, Tenant, Waiters, closed_loop, players};

use crate::{
    Args, Part,
    process::Usage,
    report::{Report, Target, progress},
    restate,
    server::{Layout, Server},
    stored::Stored,
};

const FLOOR_CLIENTS: u8 = 16;
const UNSEALED_SECONDS: &str = "
    select coalesce(extract(epoch from now() - min(oldest.at)), 0) from tenants t, lateral (
        select at from history
        where tenant_id = t.tenant_id and written_in >= (
            select coalesce(max(ends_before), 0) from audit_seals where tenant_id = t.tenant_id)
        order by written_in limit 1
    ) oldest";
const STORED_BYTES: &str = "select pg_database_size('clew')";

struct Round {
    floor: f64,
    clew: Sample,
    services: Option<f64>,
    restate: Option<f64>,
    stored: Option<f64>,
}

/// One measurement of a server. Its costs are for one step.
struct Sample {
    rate: f64,
    tally: Tally,
    clew_micros: f64,
    postgres_micros: f64,
    generator_micros: f64,
    stored_bytes: f64,
    logged_bytes: f64,
    /// The age of the oldest record that was not sealed at the end.
    unsealed_seconds: f64,
}

pub(crate) async fn measure(args: &Args, report: &mut Report) -> Result<()> {
    let stored = if args.has(Part::Stored) { Some(Stored::fill().await?) } else { None };
    let mut rounds = Vec::new();
    for number in 1..=args.rounds.get() {
        progress(format_args!("Round {number} of {}", args.rounds));
        rounds.push(round(args, stored.as_ref()).await?);
    }
    tabulate(args, &rounds, report);
    match stored {
        Some(stored) => stored.measure_lists(report).await,
        None => Ok(()),
    }
}

async fn round(args: &Args, stored: Option<&Stored>) -> Result<Round> {
    let say = |what: &str, rate: f64| {
        progress(format_args!("  {what}: {rate:.0} steps/s"));
        rate
    };
    let server = Server::start(Layout::OneProcess)?;
    let floor = say("the floor", server.database().floor(FLOOR_CLIENTS, args.duration()).await?);
    let clew = sample(args, &server, &server.tenants(args.tenants).await?).await?;
    say("clew up", clew.rate);
    drop(server);

    let mut round = Round { floor, clew, services: None, restate: None, stored: None };
    if let Some(stored) = stored {
        let sample = sample(args, &stored.server, stored.tenants(args.tenants)).await?;
        round.stored = Some(say("beside a million runs", sample.rate));
        stored.server.database().settle().await?;
    }
    if args.has(Part::Services) {
        let server = Server::start(Layout::Services)?;
        let sample = sample(args, &server, &server.tenants(args.tenants).await?).await?;
        round.services = Some(say("separate services", sample.rate));
    }
    if args.has(Part::Restate) && restate::can_be_confined().await {
        round.restate = Some(say("Restate", restate::steps_per_second(args).await?));
    }
    Ok(round)
}

/// The warm-up leaves records to seal, so that the measurement pays for as much sealing as it causes.
async fn sample(args: &Args, server: &Server, tenants: &[Tenant]) -> Result<Sample> {
    let database = server.database();
    let waiters = Waiters::seat(tenants, args.waiting.into()).await?;
    let mut agents = players(tenants, args.agents.get().into()).await?;
    closed_loop(&mut agents, Duration::ZERO, args.duration()).await?;

    let (stored, logged) = (database.number(STORED_BYTES).await?, database.logged_bytes().await?);
    let before = Usage::now()?;
    let tally = closed_loop(&mut agents, Duration::ZERO, args.duration()).await?;
    let after = Usage::now()?;
    waiters.dismiss()?;

    let steps = tally.steps() as f64;
    let micros = |time: Duration| time.as_secs_f64() * 1e6 / steps;
    Ok(Sample {
        rate: tally.per_second(args.duration()),
        tally,
        clew_micros: micros(after.time_of(server.id(), &before)),
        postgres_micros: micros(after.time_of_children(database.postmaster()?, &before)),
        generator_micros: micros(after.time_of(std::process::id(), &before)),
        unsealed_seconds: database.number(UNSEALED_SECONDS).await?,
        stored_bytes: (database.number(STORED_BYTES).await? - stored) / steps,
        logged_bytes: (database.logged_bytes().await? - logged) / steps,
    })
}

fn tabulate(args: &Args, rounds: &[Round], report: &mut Report) {
    let each = |figure: fn(&Round) -> Option<f64>| -> Vec<_> {
        rounds.iter().filter_map(figure).collect()
    };
    let clew = |figure: fn(&Sample) -> f64| -> Vec<_> {
        rounds.iter().map(|round| figure(&round.clew)).collect()
    };
    report.note("The floor, steps a second", &each(|it| Some(it.floor)));
    let load = format!("`clew up`, {} agents in {} tenants", args.agents, args.tenants);
    report.note(&format!("{load}, steps a second"), &clew(|it| it.rate));
    report.judge(
        "- times the floor",
        &each(|it| Some(it.clew.rate / it.floor)),
        Target::AtLeast(1.0),
    );
    report.note("- p50, ms", &clew(|it| it.tally.millis_at(0.5)));
    let spread = clew(|it| it.tally.millis_at(0.99) / it.tally.millis_at(0.5));
    report.judge("- p99, times p50", &spread, Target::Under(3.0));
    let answer = clew(|it| it.tally.largest_answer_bytes as f64);
    report.judge("- largest answer, bytes", &answer, Target::Under(2000.0));
    report.note("- processor time of a step in Clew, µs", &clew(|it| it.clew_micros));
    report.note("- in PostgreSQL, µs", &clew(|it| it.postgres_micros));
    report.note("- in the load generator, µs", &clew(|it| it.generator_micros));
    report.note("- bytes stored for a step", &clew(|it| it.stored_bytes));
    report.note("- WAL bytes for a step", &clew(|it| it.logged_bytes));
    report.note("- oldest unsealed record at the end, seconds", &clew(|it| it.unsealed_seconds));

    if args.has(Part::Services) {
        report.note("Separate gateway, engine and worker, steps a second", &each(|it| it.services));
        let ratios = each(|it| Some(it.services? / it.floor));
        report.judge("- times the floor", &ratios, Target::AtLeast(0.6));
    }
    let peer = each(|it| it.restate);
    if !peer.is_empty() {
        report.note("Restate, steps a second", &peer);
        let ratios = each(|it| Some(it.clew.rate / it.restate?));
        report.judge("- `clew up`, times that", &ratios, Target::AtLeast(10.0));
    } else if args.has(Part::Restate) {
        report.skip("Restate", "it needs `unshare --user --net` and `ip`");
    }
    if args.has(Part::Stored) {
        let measure = "1,000,000 runs in 1,000 tenants, times the rate of an empty database";
        report.judge(measure, &each(|it| Some(it.stored? / it.clew.rate)), Target::AtLeast(0.8));
    }
}
