//! Values stay what they were: exact, of this visit, and there when they are printed.

use clew_workflow::{Abort, Launch, Migration, Parts, Program, Renames};
use serde_json::{Map, Value, json};

use crate::support::*;

const ID: u64 = 1_234_567_890_123_456_789;

fn branch(id: &str, condition: Value, yes: &str, no: &str) -> Value {
    json!({"id": id, "type": "condition", "condition": condition, "connections": {"true": yes, "false": no}})
}

#[test]
fn integers_of_64_bits_are_exact() {
    let data = json!({"id": ID, "text": ID.to_string()});
    assert_eq!(
        render("{{id}}{{#eq id '1234567890123456789'}}!{{/eq}}", data.clone()),
        format!("{ID}!")
    );
    let holds = |condition| {
        let nodes = [branch("test", condition, "yes", "end"), say("yes", "Yes.")];
        !flow(nodes).initial(data.clone()).start().is_completed()
    };
    assert!(holds(compare("id", "eq", json!(ID))) && !holds(compare("id", "eq", json!(ID + 1))));
    assert!(
        holds(compare("id", "lt", json!(ID + 1))) && holds(compare("text", "gt", json!(ID - 1)))
    );
    assert!(!holds(compare("id", "eq", json!(ID as f64))));

    let run =
        |sum| flow([compute("sum", &[sum]), say("show", "{{n}}")]).initial(data.clone()).start();
    assert_eq!(run("n = id + 1").directive(), "1234567890123456790");
    assert_eq!(run("n = 1234567890123456789 - id").directive(), "0");
    assert_mentions(run("n = id * id").blocked(), "too large");
    assert_mentions(run("n = id / 2").blocked(), "exactly");
}

#[test]
fn nothing_is_decided_on_a_field_of_an_earlier_visit() {
    let test = ask("test", json!({"passed": {"type": "boolean"}, "round": {"type": "number"}}));
    let versions = |flow: Flow| {
        let declared = flow.clone().text("unused", "");
        [(declared.clone(), "true"), (declared.current(), UNDEFINED), (flow, "true")]
    };
    for path in ["test.passed", "passed"] {
        let nodes = [
            test.clone(),
            branch("first", compare("test.round", "eq", json!(1)), "test", "judge"),
            branch("judge", compare(path, "eq", json!(true)), "green", "red"),
            say("green", "Green"),
            say("red", "Red {{test.passed}}"),
        ];
        for (flow, printed) in versions(flow(nodes)) {
            let mut run = flow.start();
            run.answer(json!({"passed": true, "round": 1})).answer(json!({"round": 2}));
            assert_eq!(run.directive(), format!("Red {printed}"), "{path}");
        }
    }
}

#[test]
fn a_global_is_left_over_whatever_the_order_of_its_keys() {
    let exists = json!({"operator": "exists", "value": {"contextPath": "data"}});
    let mut run = flow([
        ask("first", json!({"data": {}, "last": {}})),
        branch("again", compare("last", "eq", json!(true)), "judge", "second"),
        ask("second", json!({"data": {}})).then("first"),
        branch("judge", exists, "green", "red"),
        say("green", "Green"),
        say("red", "Red"),
    ])
    .start();
    run.answer(json!({"data": {"x": 1, "y": 2}})).answer(json!({"data": {"y": 2, "x": 1}}));
    assert_eq!(run.answer(json!({"last": true})).directive(), "Red");
}

#[test]
fn two_variables_are_not_one_array_even_if_they_share_its_memory() {
    for (other, expected) in [("take.data", "Same"), ("data", "Other")] {
        let test = compare("take.data", "eq", json!({"contextPath": other}));
        let nodes = [
            ask("take", json!({"data": {}})),
            branch("judge", test, "same", "other"),
            say("same", "Same"),
            say("other", "Other"),
        ];
        assert_eq!(flow(nodes).start().answer(json!({"data": vec![0; 100]})).directive(), expected);
    }
}

#[test]
fn a_failure_is_forgotten_once_the_node_succeeds() {
    let divisor = ask("ask", json!({"by": {"type": "number"}}));
    let shown = say("show", "{{#if sum.expressionFailed}}failed{{else}}fine{{/if}}");
    let own = divisor.clone().with(json!({"id": "sum", "expressions": ["n = 1 / by"]}));
    let flows = [
        flow([divisor, compute("sum", &["n = 1 / ask.by"]).on_error("ask"), shown.clone()]),
        flow([own.on_error("sum"), shown]),
    ];
    for flow in flows.into_iter().flat_map(|flow| [flow.clone(), flow.current()]) {
        let mut run = flow.start();
        assert_eq!(run.answer(json!({"by": 0})).variables()["sum"]["expressionFailed"], true);
        assert_eq!(run.answer(json!({"by": 1})).directive(), "fine");
    }
}

#[test]
fn a_start_needs_each_parameter_that_would_be_printed() {
    let call = |child: &str, input: &str| json!({"id": "call", "type": "subgraph", "graphId": child, "inputMapping": {"issue": input}});
    let children = [
        ("fix", vec![say("fix", "Fix {{issue}}")]),
        ("maybe", vec![say("fix", "{{#if issue}}{{issue}}{{/if}}")]),
        ("outer", vec![call("fix", "issue")]),
        ("itself", vec![call("itself", "issue")]),
    ];
    let parts = Parts {
        subgraphs: children.map(|(id, nodes)| (id.into(), flow(nodes).compile())).into(),
        own_playbooks: [("how".into(), "Fix {{issue}}".into())].into(),
    };
    let missing = |nodes: Vec<Value>| {
        let flow = flow(nodes).global("issue", json!({"type": "string", "parameter": true}));
        let flow =
            flow.global("mode", json!({"type": "string", "parameter": true, "default": "none"}));
        flow.text("ask_fragment", "Fix {{issue}}")
            .compile()
            .missing_parameters(&Map::new(), &parts)
            .join(" ")
    };
    assert_mentions(
        &missing(vec![say("a", "Hi"), say("fix", "Fix {{issue}}")]),
        "issue: has no default",
    );
    assert_mentions(&missing(vec![say("fix", "{{ask_fragment}}")]), "\"fix\" prints it");
    assert_mentions(&missing(vec![say("fix", "{{playbook:how}}")]), "\"fix\" prints it");
    for child in ["fix", "outer"] {
        assert_mentions(&missing(vec![call(child, "issue")]), "\"call\" prints it");
    }
    let asked = ask_with("ask", json!({"globalInputs": ["issue"]}));
    let exists = json!({"operator": "exists", "value": {"contextPath": "issue"}});
    for nodes in [
        vec![say("fix", "{{#if issue}}Fix {{issue}}{{/if}}")],
        vec![
            branch("mode", compare("mode", "eq", json!("fix")), "fix", "end"),
            say("fix", "{{issue}}"),
        ],
        vec![say("fix", "{{#if mode}}{{playbook:how}}{{/if}} {{playbook:other}}")],
        vec![call("fix", "unused")],
        vec![call("maybe", "issue")],
        vec![call("itself", "issue")],
        vec![asked, say("fix", "Fix {{issue}}")],
        vec![branch("has", exists, "fix", "end"), say("fix", "Fix {{issue}}")],
    ] {
        assert_eq!(missing(nodes), "");
    }
}

#[test]
fn the_validator_knows_fields_and_their_types() {
    let fields = json!({
        "passed": {"type": "boolean"},
        "verdict": {"enum": ["good", "bad"]},
        "by": {"type": "object", "properties": {"name": {"type": "string"}}},
        "free": {"type": "object"},
    });
    let with = |node: Value| flow([ask("bump", fields.clone()), node]).text("unused", "");
    let testing = |path, literal| with(branch("test", compare(path, "eq", literal), "end", "end"));
    let faults = [
        (with(say("show", "{{bump.pased}}")), "no-such-field"),
        (with(say("show", "{{#if bump.by.nmae}}!{{/if}}")), "no-such-field"),
        (testing("bump.pased", json!(true)), "no-such-field"),
        (testing("bump.passed", json!("true")), "never-equal"),
        (testing("bump.verdict", json!("god")), "never-equal"),
    ];
    for (flow, code) in faults {
        assert_eq!((flow.warnings(), flow.current().errors()), (vec![code], vec![code]));
    }
    assert_mentions(&with(say("show", "{{bump.pased}}")).current().only_error().fix, "passed");
    assert!(
        with(say("show", "{{bump.free.any}} {{bump.by.name}}")).current().warnings().is_empty()
    );
}

#[test]
fn a_migration_does_not_lose_the_answer_of_a_renamed_node() {
    let named = |id: &str, text: &str| {
        flow([
            ask(id, json!({"risk": {"type": "string"}})),
            say("wait", "Wait."),
            say("report", text),
        ])
    };
    let mut run = named("analyze", "{{analyze.risk}}").start();
    run.answer(json!({"risk": "low"}));
    for text in ["{{study.risk}}", "{{#if study.risk}}Risky{{/if}}"] {
        let workflow = named("study", text).compile();
        let migration = |nodes| Migration {
            program: Program {
                workflow_id: "w".into(),
                version_id: "2".into(),
                workflow: workflow.clone(),
            },
            nodes,
            variables: Renames::new(),
            gated_subgraphs: Default::default(),
        };
        let reasons = run.last.state.migrated(&migration(Renames::new())).unwrap_err().join(" ");
        assert_mentions(
            &reasons,
            "reads \"study\", which the run does not have. If it is the run's analyze",
        );
        assert!(
            run.last
                .state
                .migrated(&migration([("analyze".into(), "study".into())].into()))
                .is_ok()
        );
    }
}

#[test]
fn an_earlier_answer_that_is_too_large_to_print_pauses_the_run_on_that_node() {
    let text = json!({"text": {"type": "string"}});
    let flow = flow([
        ask("first", text.clone()),
        ask("second", text),
        say("show", "{{first.text}}{{second.text}}"),
    ]);
    let (small, large) = (json!({"text": "a"}), json!({"text": "a".repeat(1_200_000)}));
    let mut run = Run::launch(flow.sandbox(), Launch::default());
    assert_mentions(run.answer(large.clone()).answer(small.clone()).blocked(), "Recover");
    assert!(matches!(flow.start().answer(small).try_answer(large), Err(Abort::Limit(_))));
}
