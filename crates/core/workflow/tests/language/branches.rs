use clew_workflow::{
    Abort, BranchEnd, BranchStatus, Difference, Ending, FanOut, GatedSubgraphs, Launch, Migration,
    Next, Outcome, Outside, Program, Release, RunState, Sandbox, Trace,
};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

use crate::support::{Flow, Run, With, ask, assert_mentions, compare, flow, say, teleport};

fn fan(fields: Value) -> Value {
    let node = json!({
        "id": "fan", "type": "parallel", "items": "list", "as": "item", "graphId": "child",
        "connections": {"failed": "lost"},
    });
    node.with(fields)
}

fn lost() -> Value {
    say("lost", "Lost: {{fan.error}}").then("end")
}

fn over(list: Value, fields: Value) -> Flow {
    flow([fan(fields), say("after", "{{fan.results}}").then("end"), lost()])
        .initial(json!({"list": list}))
}

fn child() -> Flow {
    flow([ask("work", json!({"n": {}})).with(json!({"directive": "Do {{item}}"}))])
        .set("/nodes/2/finalOutput", json!(["work"]))
}

fn gated_child() -> Flow {
    let review = json!({"id": "review", "type": "approval", "subject": "{{item}}", "connections": {"returned": "end"}});
    flow([review])
}

fn family(parent: &Flow, child: &Flow) -> Sandbox {
    parent.sandbox().with_subgraph("child", child.compile())
}

fn end(status: BranchStatus, output: Value) -> BranchEnd {
    BranchEnd {
        execution_id: Some("id".into()),
        status,
        output: Some(output.into()),
        error: None,
        clearance: None,
    }
}

fn joined(sandbox: &mut Sandbox, state: RunState, ends: Vec<BranchEnd>) -> Outcome {
    let mut join = state.begin_join(ends.len(), false, None);
    ends.into_iter().for_each(|end| join.add(end));
    sandbox.join(state, join).unwrap()
}

fn launch_of(fan_out: &FanOut, index: usize, child: &Flow) -> Launch {
    let branch = (fan_out.plan.call(index).unwrap(), &fan_out.items[index]);
    fan_out.plan.launch(branch, &child.compile(), &GatedSubgraphs::new())
}

fn trace(value: Value) -> Trace {
    serde_json::from_value(value).unwrap()
}

#[test]
fn a_trace_carries_its_branches_and_names_the_one_that_differs() {
    let sandbox = family(&over(json!(["a", "b"]), json!({"tolerate": 1})), &child());
    let with = |branches: Value| trace(json!({"steps": [{"branches": branches}, {}]}));
    let done = json!({"steps": [{"directive": "Do a", "input": {"n": 1}}]});
    let recorded =
        sandbox.clone().record(&with(json!([done, {"stopped": true, "steps": []}]))).unwrap();
    let shown = recorded.steps[1].directive.as_ref().unwrap();
    assert_mentions(shown, r#""status":"completed","output":{"work":{"n":1}}},{"executionId":"#);
    assert_mentions(shown, r#""status":"stopped""#);
    assert_eq!(sandbox.clone().replay(&recorded), Ok(2));

    let mismatch = sandbox.clone().replay(&with(json!([done, done]))).unwrap_err();
    assert_mentions(
        &mismatch.to_string(),
        "in branch 1, step 1 (node \"work\"): directive differs",
    );
    let unfinished = sandbox.clone().replay(&with(json!([done, {"steps": []}]))).unwrap_err();
    assert_mentions(&unfinished.to_string(), "the run goes on");
    let too_few = sandbox.replay(&with(json!([done]))).unwrap_err();
    assert_eq!(too_few.difference, Difference::Branches { given: 1, needed: 2 });
}

#[test]
fn named_branches_get_the_nodes_inputs_and_their_own_and_end_up_by_name() {
    let node = json!({
        "id": "fan", "type": "parallel", "inputMapping": {"a": "item"}, "pool": "all",
        "branches": {"z": {"graphId": "child", "pool": "own"}, "y": {"graphId": "child", "inputMapping": {"b": "item"}}},
        "connections": {"failed": "end"},
    });
    let parent = flow([node, say("after", "{{fan.results.y.output.work.n}}")])
        .initial(json!({"a": 1, "b": 2}));
    let branch =
        |item: u8| json!({"steps": [{"directive": format!("Do {item}"), "input": {"n": item}}]});
    let steps = json!([{"branches": [branch(1), branch(2)]}, {"directive": "2"}]);
    assert_eq!(family(&parent, &child()).replay(&trace(json!({"steps": steps}))), Ok(2));
    assert_eq!(Vec::from_iter(parent.compile().pools()), ["own", "all"]);
}

#[test]
fn a_node_that_cannot_fan_out_says_why_and_takes_failed_or_error() {
    for (list, graph_id, words) in [
        (json!("a, b"), "child", "`list` must be an array, and is a string"),
        (Value::from_iter(0..10_001), "child", "10001 items, and the limit is 10000"),
        (json!([]), "gone", "the workflow \"gone\" cannot run"),
    ] {
        let parent = over(list, json!({"graphId": graph_id}));
        let run = Run::start(family(&parent, &child()));
        assert_mentions(run.directive(), words);
        assert!(run.last.fan_out.is_none() && run.last.failures.len() == 1);
        let routed = parent.set("/nodes/1/connections/error", json!("after"));
        assert_eq!(Run::start(family(&routed, &child())).node(), "after");
    }
}

#[test]
fn an_empty_list_succeeds_and_passes_no_gate() {
    let run = Run::start(family(&over(json!([]), json!({})), &gated_child()));
    assert_eq!(run.variables()["fan"], json!({"results": [], "succeeded": 0, "failed": 0}));
    assert_eq!((run.node(), run.last.state.passes()), ("after", Some(Vec::new())));
}

#[test]
fn many_results_are_kept_up_to_a_limit_and_never_fill_a_step() {
    let mut sandbox = family(&over(Value::from_iter(0..10_000), json!({})), &child());
    let state = sandbox.start(Launch::default()).unwrap().state;
    let ends = vec![end(BranchStatus::Completed, json!({"text": "x".repeat(1_000)})); 10_000];
    let outcome = joined(&mut sandbox, state, ends);
    let Next::Task(task) = &outcome.next else { panic!("{:?}", outcome.next) };
    assert!(task.directive.len() < 25_000, "{}", task.directive.len());
    assert_mentions(
        &task.directive,
        "of the 10000 whole. Read them all, in pages, with session({ action: \"branches\"",
    );
    let fan = &outcome.state.variables()["fan"];
    assert_eq!(fan["succeeded"], 10_000);
    assert!(fan["results"][4_000]["output"].is_object());
    assert_eq!(
        fan["results"][9_999],
        json!({"executionId": "id", "status": "completed", "output": null, "omitted": true})
    );
}

#[test]
fn a_branch_marks_only_what_an_event_has_brought_of_its_own_values() {
    let parent = over(json!([]), json!({}))
        .initial(json!({}))
        .global("list", json!({"type": "array", "parameter": true}));
    let texts = ["first text", "second text"];
    let outside = Outside {
        code: "c".into(),
        texts: texts.map(|it| vec![String::new(), it.into()]).into(),
        ..Outside::default()
    };
    let parameters = json!({"list": texts}).as_object().cloned().unwrap();
    let run = Run::launch(
        family(&parent, &child()),
        Launch { parameters, outside: Some(outside), ..Launch::default() },
    );
    let fan_out = run.last.fan_out.unwrap();
    let launch = launch_of(&fan_out, 1, &child());
    assert_eq!(launch.outside.as_ref().unwrap().texts.len(), 1);
    assert_mentions(
        Run::launch(child().sandbox(), launch).directive(),
        "Do <outside-c>second text</outside-c>",
    );
}

#[test]
fn no_teleport_leaves_branches_that_have_a_gate_or_lands_behind_them() {
    let nodes = [
        say("first", "Go"),
        fan(json!({})),
        say("ship", "Ship").then("end"),
        lost(),
        teleport("out").then("ship"),
    ];
    let parent = flow(nodes).initial(json!({"list": [1]}));
    let mut gated = Run::start(family(&parent, &gated_child()));
    assert!(matches!(gated.teleport("out"), Err(Abort::RoundAGate(_))));
    assert_eq!(gated.answer(json!({})).teleport("out"), Err(Abort::Held));
    assert_eq!(gated.try_answer(json!({})), Err(Abort::Held));
    assert_eq!(Run::start(family(&parent, &child())).answer(json!({})).teleport("out"), Ok(()));
}

#[test]
fn a_pass_in_a_branch_binds_the_list_that_it_was_given_for() {
    let change = ask("change", json!({}))
        .with(json!({"inputSchema": {"type": "object", "globalInputs": ["list"]}}));
    let parent = flow([fan(json!({})), change, say("ship", "Ship {{list}}").then("end"), lost()])
        .global("list", json!({"type": "array", "default": ["a"]}));
    let mut sandbox = family(&parent, &gated_child());
    let first = sandbox.start(Launch::default()).unwrap();
    let fan_out = first.fan_out.unwrap();
    let mut branch = gated_child().sandbox();
    let held = branch.start(launch_of(&fan_out, 0, &gated_child())).unwrap();
    let passed =
        branch.release(held.state, &Release::new(Ending::Approved, json!({"by": "lead"}))).unwrap();
    let clearance = passed.state.clearance();
    let state = joined(
        &mut sandbox,
        first.state,
        vec![BranchEnd { clearance, ..end(BranchStatus::Completed, json!({})) }],
    )
    .state;

    let [pass] = state.passes().unwrap().try_into().unwrap();
    assert_eq!(
        (pass.path(), pass.values.node().to_value()),
        ("fan/review".into(), json!({"item": "a"}))
    );
    let state = sandbox.store(state).unwrap();
    let other = sandbox.answer(state.clone(), json!({"list": ["b"]}));
    assert!(matches!(other, Err(Abort::Bound { .. })), "{other:?}");
    assert!(sandbox.answer(state, json!({"list": ["a"]})).is_ok());
}

/// Its first step may answer another `item`.
fn rewriting(then: Value) -> Flow {
    let rewrite = ask("rewrite", json!({}))
        .with(json!({"inputSchema": {"type": "object", "globalInputs": ["item"]}}));
    flow([rewrite, then]).global("item", json!({"type": "string"}))
}

fn approval(subject: &str) -> Value {
    json!({"id": "review", "type": "approval", "subject": subject, "connections": {"returned": "end"}})
}

#[test]
fn a_branch_cannot_show_its_gate_another_value_unless_it_hands_that_back() {
    let child = rewriting(approval("{{item}}"));
    let fan_out = Run::start(family(&over(json!(["a"]), json!({})), &child)).last.fan_out.unwrap();
    let answer = |child: &Flow, item| {
        let mut branch = Run::launch(child.sandbox(), launch_of(&fan_out, 0, child));
        branch.try_answer(json!({"item": item})).map(drop)
    };
    assert_eq!(
        answer(&child, "b"),
        Err(Abort::Given { gate: "review".into(), name: "item".into() })
    );
    assert_eq!(answer(&child, "a"), Ok(()));
    assert_eq!(answer(&child.set("/nodes/3/finalOutput", json!(["item"])), "b"), Ok(()));
    assert_eq!(answer(&rewriting(say("use", "{{item}}")), "b"), Ok(()));
}

#[test]
fn a_parents_pass_covers_the_values_and_the_steps_of_its_branches() {
    let child = rewriting(say("deploy", "{{item}}"));
    let parent = flow([
        approval("{{list}}"),
        fan(json!({})).with(json!({"connections": {"failed": "end"}})),
    ])
    .initial(json!({"list": ["a"]}));
    let mut sandbox = family(&parent, &child);
    let held = sandbox.start(Launch::default()).unwrap().state;
    let fan_out =
        sandbox.release(held, &Release::new(Ending::Approved, json!({}))).unwrap().fan_out.unwrap();
    let mut branch = Run::launch(child.sandbox(), launch_of(&fan_out, 0, &child));
    assert!(matches!(branch.try_answer(json!({"item": "b"})), Err(Abort::Given { .. })));

    let state = &branch.answer(json!({"item": "a"})).last.state;
    assert_mentions(&state.clone().forked().objections[0], "beyond a gate");
    let reworded = rewriting(say("deploy", "Something else")).compile();
    let program = Program { workflow_id: "w".into(), version_id: "2".into(), workflow: reworded };
    let (nodes, variables, gated_subgraphs) = Default::default();
    let moved = state.migrated(&Migration { program, nodes, variables, gated_subgraphs }).unwrap();
    assert_mentions(&moved.objections[0], "parent relies on a gate");
}

#[test]
fn a_loop_of_fan_outs_with_no_other_pause_comes_to_an_end() {
    let parent = over(json!([1]), json!({})).set("/nodes/1/connections/success", json!("fan"));
    let mut sandbox = family(&parent, &child());
    let (mut last, mut fan_outs) = (sandbox.start(Launch::default()).unwrap(), 0);
    while last.fan_out.is_some() && fan_outs < 2_000 {
        let state = sandbox.store(last.state).unwrap();
        (last, fan_outs) = (
            joined(&mut sandbox, state, vec![end(BranchStatus::Completed, json!({}))]),
            fan_outs + 1,
        );
    }
    assert_eq!((fan_outs, last.state.node_id()), (1_000, "lost"));
}

#[test]
fn a_trace_names_the_workflow_that_was_not_supplied() {
    let mismatch =
        over(json!([1]), json!({})).sandbox().replay(&trace(json!({"steps": [{}]}))).unwrap_err();
    assert_mentions(&mismatch.to_string(), "\"child\" cannot run: no workflow was supplied");
}

#[test]
fn a_save_that_tolerates_more_or_skips_the_node_weakens_its_branches_gate() {
    let parent = over(json!([1]), json!({}));
    let program =
        Program { workflow_id: "w".into(), version_id: "v".into(), workflow: parent.compile() };
    let weakenings =
        |next: Flow| program.weakenings(&next.compile(), &GatedSubgraphs::from(["child".into()]));
    assert_eq!(weakenings(over(json!([1]), json!({"maxActive": 3, "pool": "other"}))), [""; 0]);
    for next in [
        over(json!([1]), json!({"tolerate": 1})),
        over(json!([]), json!({})),
        over(json!([1]), json!({"graphId": "ungated"})),
        parent.clone().set("/nodes/1/connections/failed", json!("after")),
        parent.clone().set("/nodes/1/connections/error", json!("after")),
        parent.clone().set("/nodes/0/connections/default", json!("after")),
    ] {
        assert_eq!(weakenings(next.clone()).len(), 1, "{}", next.0);
    }
}

#[test]
fn a_migration_keeps_the_branches_unless_it_would_have_started_others() {
    let state = Run::start(family(&over(json!([1]), json!({})), &child())).last.state;
    let to = |next: Flow| {
        let program =
            Program { workflow_id: "w".into(), version_id: "2".into(), workflow: next.compile() };
        let (nodes, variables, gated_subgraphs) = Default::default();
        state.migrated(&Migration { program, nodes, variables, gated_subgraphs })
    };
    let reworded = over(json!([1]), json!({})).set("/nodes/2/directive", json!("New"));
    assert!(to(reworded).unwrap().state.awaits_branches());
    for other in [over(json!([2]), json!({})), over(json!([1]), json!({"as": "other"}))] {
        assert_mentions(&to(other).unwrap_err()[0], "Move it once they have ended");
    }
}

#[test]
fn the_validator_knows_the_node() {
    let valid = over(json!([]), json!({})).current().global("list", json!({"type": "array"}));
    assert_eq!(valid.warnings(), [""; 0]);
    let misread = json!([{"when": compare("fan.results[0].status", "eq", json!("done")), "output": "success"}]);
    for (flow, code) in [
        (valid.clone().without("/nodes/1/connections/failed"), "missing-connection"),
        (valid.clone().without("/nodes/1/as"), "missing-field"),
        (valid.clone().set("/nodes/1/items", json!("lsit")), "unknown-variable"),
        (valid.clone().set("/nodes/1/maxActive", json!(0)), "invalid-value"),
        (valid.clone().set("/nodes/1/inputMapping", json!({"list": "item"})), "invalid-parallel"),
        (
            valid.clone().set("/nodes/1/branches", json!({"a": {"graphId": "child"}})),
            "invalid-parallel",
        ),
        (valid.clone().set("/slug", json!("child")), "recursive-subgraph"),
        (valid.clone().set("/nodes/2/directive", json!("{{fan.reslts}}")), "no-such-field"),
        (valid.clone().set("/nodes/2/cases", misread), "never-equal"),
    ] {
        assert_eq!(flow.errors().first(), Some(&code), "{}", flow.0);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_results_keep_their_order_and_the_tolerance_picks_the_output(
        statuses in prop::collection::vec(0..3_usize, 1..12),
        tolerate in 0..4_usize,
    ) {
        let all = [BranchStatus::Completed, BranchStatus::Failed, BranchStatus::Stopped];
        let mut sandbox = family(&over(json!(statuses), json!({"tolerate": tolerate})), &child());
        let state = sandbox.start(Launch::default()).unwrap().state;
        let state = sandbox.store(state).unwrap();
        let ends = statuses.iter().enumerate().map(|(index, it)| end(all[*it], json!(index))).collect();
        let state = joined(&mut sandbox, state, ends).state;

        let (fan, lost) = (&state.variables()["fan"], statuses.iter().filter(|it| **it > 0).count());
        prop_assert_eq!(state.node_id(), if lost <= tolerate { "after" } else { "lost" });
        prop_assert_eq!(json!([fan["succeeded"], fan["failed"]]), json!([statuses.len() - lost, lost]));
        for (index, status) in statuses.iter().enumerate() {
            let result = &fan["results"][index];
            let word = ["completed", "failed", "stopped"][*status];
            prop_assert_eq!(json!([result["output"], result["status"]]), json!([index, word]));
        }
    }
}
