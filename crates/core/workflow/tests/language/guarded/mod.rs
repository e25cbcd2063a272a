//! Whatever a token does, a guarded step is only ever shown with the values and the text that its
//! gate saw.
//!
//! The judge knows nothing of the rules. When a gate passes, it notes what the gate was shown, and
//! what an honest agent would be told to ship next. Every later `SHIP` must be just that.

mod host;
mod shape;

use clew_workflow::{
    Awaited, Ending, Launch, Migration, Next, Outcome, Recovery, Release, Renames, RunState, Turn,
};
use proptest::{
    prelude::*,
    sample::{Index, select},
    test_runner::{RngSeed, TestRunner},
};
use serde_json::{Value, json};

use self::{
    host::{Hole, Host, Pages, environment},
    shape::{Edit, PLACES, Shape, TELEPORTS, edits, shapes},
};

type Pair = Option<(&'static str, &'static str)>;

#[derive(Clone, Debug)]
enum Act {
    /// An empty answer or, at a gate, a fair verdict in favour.
    GoOn,
    /// A return, or a result of the CI's that is too low or not there yet.
    Refuse(Option<u8>),
    Answer(&'static str, u8),
    Teleport(&'static str),
    Set(&'static str, u8),
    Save(Edit),
    SavePlaybook,
    SaveNote,
    Start,
    Migrate {
        version: Index,
        node: Pair,
        variable: Pair,
    },
    Fork(Index),
    Recover(&'static str, Option<(&'static str, u8)>),
}

fn acts() -> impl Strategy<Value = Act> {
    let names = || select(&["amount", "spare", "minimum"][..]);
    let places = || select(&PLACES[..]);
    let renames = (
        prop::option::weighted(0.3, (places(), places())),
        prop::option::weighted(0.4, (names(), names())),
    );
    prop_oneof![
        16 => Just(Act::GoOn),
        3 => prop::option::of(Just(12)).prop_map(Act::Refuse),
        6 => (select(&["amount", "amount", "spare", "minimum", "force"][..]), 0..4_u8)
            .prop_map(|(field, value)| Act::Answer(field, value)),
        3 => select(&TELEPORTS[..]).prop_map(Act::Teleport),
        2 => (names(), 0..4_u8).prop_map(|(name, value)| Act::Set(name, value)),
        4 => edits().prop_map(Act::Save),
        1 => Just(Act::SavePlaybook),
        1 => Just(Act::SaveNote),
        1 => Just(Act::Start),
        3 => (any::<Index>(), renames)
            .prop_map(|(version, (node, variable))| Act::Migrate { version, node, variable }),
        1 => any::<Index>().prop_map(Act::Fork),
        2 => (places(), prop::option::of((names(), 0..4_u8)))
            .prop_map(|(node, value)| Act::Recover(node, value)),
    ]
}

#[derive(Clone)]
struct Run {
    state: RunState,
    pages: Pages,
    /// What its open gate was shown.
    asked: Option<String>,
    /// The one text that its last verdict lets it ship.
    granted: Option<String>,
    playbook_at_start: u8,
}

struct World {
    host: Host,
    shape: Shape,
    /// Each state that a run has had. The last is the one that is being played.
    past: Vec<Run>,
    shipped: usize,
}

impl World {
    fn play(shape: Shape, acts: &[Act], hole: Option<Hole>) -> Result<usize, String> {
        let mut world = Self { host: Host::new(&shape, hole), shape, past: Vec::new(), shipped: 0 };
        [Act::Start].iter().chain(acts).try_for_each(|act| world.act(act))?;
        Ok(world.shipped)
    }

    fn act(&mut self, act: &Act) -> Result<(), String> {
        let host = &mut self.host;
        let Some(mut run) = self
            .past
            .last()
            .filter(|it| !matches!(act, Act::Start) && !it.state.is_complete())
            .cloned()
        else {
            let program = host.current("root");
            let state = RunState::unstarted(program.clone(), Launch::default());
            let run = Run {
                state,
                pages: Pages::new(),
                asked: None,
                granted: None,
                playbook_at_start: host.playbook,
            };
            let outcome = host.play(|at| Turn::start(program, Launch::default(), at));
            return self.show(run, outcome);
        };
        let (mut state, gated) = (run.state.clone(), host.gated());
        let outcome = match *act {
            Act::GoOn if state.is_held() => return self.decide(run, Some(95)),
            Act::Refuse(coverage) => return self.decide(run, coverage),
            Act::GoOn | Act::Start => go_on(host, state),
            Act::Answer(field, value) => {
                let value = if field == "force" { json!(true) } else { json!(value) };
                host.play(|at| Turn::answer(state, json!({field: value}), at))
            }
            Act::Teleport(target) => host.play(|at| Turn::teleport(state, target, gated, at)),
            Act::Set(name, value) => match state.set_variable(name, value.into()) {
                Ok(()) if state.is_on_task() => host.play(|at| Turn::again(state, at)),
                _ => None,
            },
            Act::Save(ref edit) => {
                if let Some(shape) = self.shape.edited(edit).filter(|shape| host.save(shape)) {
                    self.shape = shape;
                }
                None
            }
            Act::SavePlaybook => {
                host.playbook += 1;
                None
            }
            Act::SaveNote => {
                host.note += 1;
                None
            }
            Act::Migrate { version, node, variable } => {
                let renames = |pair: Pair| {
                    Renames::from_iter(pair.map(|(old, new)| (old.into(), new.into())))
                };
                let program = (*version.get(&host.versions_of("root"))).clone();
                let migration = Migration {
                    program,
                    nodes: renames(node),
                    variables: renames(variable),
                    gated_subgraphs: gated,
                };
                let moved = state.migrated(&migration).ok();
                let moved = moved
                    .filter(|it| it.objections.is_empty() || host.hole == Some(Hole::AnyMigration));
                moved.and_then(|moved| go_on(host, moved.state))
            }
            Act::Fork(at) => {
                run = Run { granted: None, ..at.get(&self.past).clone() };
                let fork =
                    Some(run.state.clone()).filter(|it| !it.is_complete()).map(RunState::forked);
                let fork =
                    fork.filter(|it| it.objections.is_empty() || host.hole == Some(Hole::AnyFork));
                fork.and_then(|fork| go_on(host, fork.state))
            }
            Act::Recover(node, value) => {
                let recovery = Recovery {
                    program: host.current("root"),
                    node_id: node.into(),
                    values: value
                        .iter()
                        .map(|(name, value)| (name.to_string(), json!(value)))
                        .collect(),
                    gated_subgraphs: gated,
                    repinned: value.map_or_else(|| vec!["delivery".into()], |_| Vec::new()),
                };
                host.play(|at| Turn::recover(state, recovery, at))
            }
        };
        self.show(run, outcome)
    }

    /// The person approves, and the CI is content, only with a coverage of 80 or more.
    fn decide(&mut self, mut run: Run, coverage: Option<u8>) -> Result<(), String> {
        let Some(asked) = run.asked.clone() else { return Ok(()) };
        let is_deserved = coverage.is_some_and(|coverage| coverage >= 80);
        let verdict = if is_deserved { Ending::Approved } else { Ending::Returned };
        let judged = run.state.judge(json!({"coverage": coverage}), &environment()).unwrap();
        if run.state.release(&judged.unwrap_or(Release::new(verdict, Value::Null))).is_err() {
            return Ok(());
        }
        run.granted = None;
        let outcome = go_on(&self.host, run.state.clone());
        let mut honest =
            std::iter::successors(outcome.clone(), |it| go_on(&self.host, it.state.clone()));
        if let Some(text) = honest.by_ref().take(8).find_map(|it| shipping(&it).map(str::to_owned))
        {
            let is_seen = |part: &str| {
                let printed_whole = part.replace("amount=", "\"amount\":").replace(';', ",");
                asked.contains(part) || asked.contains(&printed_whole)
            };
            let is_fact =
                |part: &&str| ["amount=", "note=", "FORCED"].iter().any(|it| part.starts_with(it));
            let is_pinned = text.contains(&format!("how={};", run.playbook_at_start));
            if is_deserved && is_pinned && text.split(' ').filter(is_fact).all(is_seen) {
                run.granted = Some(text);
            }
        }
        self.show(run, outcome)
    }

    /// Judges what the agent is shown, and keeps the run.
    fn show(&mut self, mut run: Run, outcome: Option<Outcome>) -> Result<(), String> {
        let Some(outcome) = outcome else { return Ok(()) };
        if let Some(text) = shipping(&outcome) {
            if run.granted.as_deref() != Some(text) {
                return Err(format!(
                    "{text:?} is shown, and the gate let through {:?}",
                    run.granted
                ));
            }
            self.shipped += 1;
        }
        run.asked = outcome.hold.map(|hold| match hold.awaited {
            Awaited::Approval { subject, .. } => subject,
            Awaited::Check { mut parameters, .. } => parameters.remove("of").unwrap(),
            other => panic!("these workflows never wait for {other:?}"),
        });
        run.state = self.host.store(outcome.state, &mut run.pages);
        self.past.push(run);
        Ok(())
    }
}

fn go_on(host: &Host, state: RunState) -> Option<Outcome> {
    host.play(|at| Turn::answer(state, json!({}), at))
}

fn shipping(outcome: &Outcome) -> Option<&str> {
    match &outcome.next {
        Next::Task(task) if task.directive.starts_with("SHIP") => Some(&task.directive),
        _ => None,
    }
}

/// How often a guarded step was shown, or the shortest sequence after which it was shown wrongly.
fn search(hole: Option<Hole>) -> Result<usize, String> {
    let config = ProptestConfig {
        rng_seed: RngSeed::Fixed(
            std::env::var("PROPTEST_RNG_SEED").map_or(15, |it| it.parse().unwrap()),
        ),
        failure_persistence: None,
        max_shrink_iters: if hole.is_some() { 0 } else { 5_000 },
        ..ProptestConfig::default()
    };
    let shipped = std::cell::Cell::new(0);
    let cases = (shapes(), prop::collection::vec(acts(), 0..80));
    let result = TestRunner::new(config).run(&cases, |(shape, acts)| {
        let count = World::play(shape, &acts, hole).map_err(TestCaseError::fail)?;
        shipped.set(shipped.get() + count);
        Ok(())
    });
    result.map(|()| shipped.get()).map_err(|failure| failure.to_string())
}

#[test]
fn a_guarded_step_is_only_shown_as_its_gate_saw_it() {
    let shipped = search(None).unwrap_or_else(|failure| panic!("{failure}"));
    assert!(shipped > 200, "only {shipped} guarded steps were shown, which proves little");
}

#[test]
fn a_planted_hole_is_found() {
    use Hole::*;
    for hole in [AnySave, AnyMigration, AnyFork, ForgottenReadings, ForgottenPins] {
        let found = search(Some(hole)).expect_err(&format!("{hole:?} was not found"));
        assert!(found.contains("is shown, and the gate let through"), "{found}");
    }
}
