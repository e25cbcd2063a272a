//! The nodes `read-run` and `read-workflow`.

use clew_workflow::{Trace, replay};
use serde_json::{Value, json};

use crate::support::{Flow, ask, compare, flow, say};

fn inspector(report: &str) -> Flow {
    let run = json!({"id": "run", "type": "read-run", "executionId": "{{ask.id}}"});
    let of = json!({"id": "of", "type": "read-workflow", "workflowId": "{{run.workflowId}}"});
    let mut report = say("report", report);
    report["connections"] = json!({"success": "ask"});
    flow([ask("ask", json!({"id": {"type": "string"}})), run, of, report])
        .global("unused", json!({"type": "string"}))
        .current()
}

#[test]
fn each_visit_reads_the_facts_as_they_are_then() {
    let run = |status: &str| json!({"r1": {"workflowId": "w1", "status": status}});
    let visits: [(&str, Value, &str); 5] = [
        ("r1", json!({}), "true waiting-agent false"),
        (
            " r1\n",
            json!({"runs": run("completed"), "workflows": {"w1": {}}}),
            "true completed true",
        ),
        ("r2", json!({}), "false - false"),
        ("r\u{0}1", json!({"runs": {"r\u{0}1": {}}}), "false - false"),
        ("r1", json!({"runs": {"r1": null}}), "false - false"),
    ];
    let steps = visits.iter().flat_map(|(id, facts, shown)| {
        [json!({"input": {"id": id}, "facts": facts}), json!({"directive": shown})]
    });
    let trace = json!({"facts": {"runs": run("waiting-agent")}, "steps": Value::from_iter(steps)});
    let trace: Trace = serde_json::from_value(trace).unwrap();
    let flow =
        inspector("{{run.found}} {{#if run.found}}{{run.status}}{{else}}-{{/if}} {{of.found}}");
    assert_eq!(replay(flow.compile(), &trace), Ok(10));
}

#[test]
fn the_validator_knows_their_fields() {
    assert_eq!(inspector("{{run.seconds}} {{of.savedSinceStart}}").errors(), [""; 0]);
    assert_eq!(inspector("{{run.revision}}").errors(), ["no-such-field"]);
    let flow = inspector("Done.");
    assert_eq!(flow.clone().without("/nodes/2/executionId").errors(), ["missing-field"]);
    let misnamed = flow.clone().set("/nodes/3/workflowId", json!("{{saved}}"));
    assert_eq!(misnamed.errors(), ["unknown-variable"]);
    let case = json!([{"when": compare("run.found", "eq", json!("true")), "output": "success"}]);
    assert_eq!(flow.set("/nodes/4/cases", case).errors(), ["never-equal"]);
}
