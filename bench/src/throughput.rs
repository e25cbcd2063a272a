//! Steps a second. A machine's speed drifts, so each round measures everything that is compared,
//! and each ratio is taken within a round.

use std::path::Path;

use anyhow::Result;

use crate::{
    Args, Part,
    report::{Report, Target, progress},
    restate,
    sample::{Sample, sample},
    server::{Layout, Server},
    stored::Stored,
};

const FLOOR_CLIENTS: u8 = 16;
/// An engine caches the knowledge of about a dozen such tenants.
const TENANTS_WITH_KNOWLEDGE: u16 = 4;

struct Round {
    floor: f64,
    clew: Sample,
    other: Option<Sample>,
    knowledge: Option<Sample>,
    services: Option<f64>,
    restate: Option<f64>,
    stored: Option<f64>,
}

pub(crate) async fn measure(args: &Args, report: &mut Report) -> Result<()> {
    let stored = if args.has(Part::Stored) { Some(Stored::fill().await?) } else { None };
    let mut rounds = Vec::new();
    for number in 1..=args.rounds.get() {
        progress(format_args!("Round {number} of {}", args.rounds));
        rounds.push(round(args, number, stored.as_ref()).await?);
    }
    tabulate(args, &rounds, report);
    match stored {
        Some(stored) => stored.measure_lists(report).await,
        None => Ok(()),
    }
}

async fn round(args: &Args, number: u16, stored: Option<&Stored>) -> Result<Round> {
    let say = |what: &str, rate: f64| {
        progress(format_args!("  {what}: {rate:.0} steps/s"));
        rate
    };
    let own = Server::program()?;
    let other_build = async |is_due: bool| -> Result<_> {
        let Some(program) = args.against.as_ref().filter(|_| is_due) else { return Ok(None) };
        let sample = sample_of(args, program, Layout::OneProcess).await?;
        say("the other build", sample.rate);
        Ok(Some(sample))
    };
    let before = other_build(number.is_multiple_of(2)).await?;
    let server = Server::with_limits(&own, Layout::OneProcess)?;
    let floor = say("the floor", server.database().floor(FLOOR_CLIENTS, args.duration()).await?);
    let clew = sample(args, &server, &server.tenants(args.tenants).await?).await?;
    say("clew up", clew.rate);
    drop(server);
    let other = other_build(before.is_none()).await?.or(before);

    let mut round =
        Round { floor, clew, other, knowledge: None, services: None, restate: None, stored: None };
    if args.has(Part::Knowledge) {
        let (server, mut tenants) = (Server::with_limits(&own, Layout::OneProcess)?, Vec::new());
        for tenant in server.tenants(TENANTS_WITH_KNOWLEDGE).await? {
            tenants.push(tenant.with_knowledge().await?);
        }
        server.database().settle().await?;
        let sample = round.knowledge.insert(sample(args, &server, &tenants).await?);
        say("with knowledge", sample.rate);
    }
    if let Some(stored) = stored {
        let sample = sample(args, &stored.server, stored.tenants(args.tenants)).await?;
        round.stored = Some(say("beside a million runs", sample.rate));
        stored.server.database().settle().await?;
    }
    if args.has(Part::Services) {
        let sample = sample_of(args, &own, Layout::Services).await?;
        round.services = Some(say("separate services", sample.rate));
    }
    if args.has(Part::Restate) && restate::can_be_confined().await {
        round.restate = Some(say("Restate", restate::steps_per_second(args).await?));
    }
    Ok(round)
}

async fn sample_of(args: &Args, program: &Path, layout: Layout) -> Result<Sample> {
    let server = Server::with_limits(program, layout)?;
    sample(args, &server, &server.tenants(args.tenants).await?).await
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
    report.judge("- bytes stored for a step", &clew(|it| it.stored_bytes), Target::AtMost(1200.0));
    report.judge("- WAL bytes for a step", &clew(|it| it.logged_bytes), Target::AtMost(1800.0));
    report.note("- oldest unsealed record at the end, seconds", &clew(|it| it.unsealed_seconds));

    if args.against.is_some() {
        report.note("The other build, steps a second", &each(|it| Some(it.other.as_ref()?.rate)));
        let ratios = each(|it| Some(it.clew.rate / it.other.as_ref()?.rate));
        report.note("- `clew up`, times that", &ratios);
        let ratios = each(|it| Some(it.clew.server_micros() / it.other.as_ref()?.server_micros()));
        report.note("- its processor time in Clew and PostgreSQL, times the other's", &ratios);
    }
    if args.has(Part::Knowledge) {
        tabulate_knowledge(rounds, report);
    }
    if args.has(Part::Services) {
        report.note("Separate gateway, engine and worker, steps a second", &each(|it| it.services));
        let ratios = each(|it| Some(it.services? / it.floor));
        report.judge("- times the floor", &ratios, Target::AtLeast(0.7));
    }
    let peer = each(|it| it.restate);
    if !peer.is_empty() {
        report.note("Restate, steps a second", &peer);
        let ratios = each(|it| Some(it.clew.rate / it.restate?));
        report.note("- `clew up`, times that", &ratios);
    } else if args.has(Part::Restate) {
        report.skip("Restate", "it needs `unshare --user --net` and `ip`");
    }
    if args.has(Part::Stored) {
        let measure = "1,000,000 runs in 1,000 tenants, times the rate of an empty database";
        report.judge(measure, &each(|it| Some(it.stored? / it.clew.rate)), Target::AtLeast(0.8));
    }
}

fn tabulate_knowledge(rounds: &[Round], report: &mut Report) {
    let each = |figure: fn(&Sample, &Sample) -> f64| -> Vec<_> {
        rounds.iter().filter_map(|it| Some(figure(it.knowledge.as_ref()?, &it.clew))).collect()
    };
    report.note("With a role and 5,000 items of knowledge, steps a second", &each(|it, _| it.rate));
    let ratios = each(|it, plain| it.rate / plain.rate);
    report.judge("- times the plain loop", &ratios, Target::AtLeast(0.4));
    let answers = each(|it, _| it.tally.largest_answer_bytes as f64);
    report.judge("- largest answer, bytes", &answers, Target::AtLeast(47_000.0));
    report.note("- processor time of a step in Clew, µs", &each(|it, _| it.clew_micros));
    report.note("- in PostgreSQL, µs", &each(|it, _| it.postgres_micros));
    report.note("- in the load generator, µs", &each(|it, _| it.generator_micros));
    let stored = each(|it, _| it.stored_bytes);
    report.judge("- bytes stored for a step", &stored, Target::AtMost(3000.0));
    report.note("- WAL bytes for a step", &each(|it, _| it.logged_bytes));
}
