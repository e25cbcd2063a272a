//! Replays recorded runs through the server. `CLEW_COMPAT_DIR` names a folder with `workflows/`
//! and `traces/`.

use std::{env, fs, path::Path};

use serde_json::{Value, json};

use crate::support::{Agent, Server, assert_contains};

fn read(path: &Path) -> Value {
    serde_json::from_str(&fs::read_to_string(path).unwrap()).unwrap()
}

/// Returns the number of steps.
async fn replay(agent: &Agent, workflow: &str, trace: &Value) -> usize {
    let arguments = json!({"skipNotificationCheck": true, "task": trace["task"], "variables": trace["variables"]});
    let mut shown = agent.start_with(workflow, arguments).await;
    let steps = trace["steps"].as_array().unwrap();
    for step in steps {
        let text = |field: &str| step[field].as_str().unwrap_or_default();
        let mut expected = format!(
            "{}\n\nSuccess criteria: {}\n\n",
            text("directive"),
            text("completionCondition")
        );
        if step["inputSchema"].is_object() {
            expected += &format!("Input Schema:\n```json\n{}\n```", step["inputSchema"]);
        }
        assert_contains(&shown.0.replace(shown.run(), "<executionId>"), &[&expected]);

        let input = step["input"].to_string().replace("<executionId>", shown.run());
        let mut call = shown.answer(serde_json::from_str(&input).unwrap());
        call["teleportTo"] = step["teleportTo"].clone();
        shown.0 = agent.call("step", call).await;
        assert_eq!(shown.0.contains("❌ VALIDATION ERROR"), step["refused"] == true, "{}", shown.0);
    }
    let has_failed = shown.0.contains("\n\nWORKFLOW FAILED");
    assert_eq!(trace["failed"] == true, has_failed);
    assert_eq!(trace["finished"], has_failed || shown.is_complete());
    steps.len()
}

fn traces(folder: &Path) -> impl Iterator<Item = Value> {
    fs::read_dir(folder.join("traces")).unwrap().map(|entry| read(&entry.unwrap().path()))
}

#[tokio::test]
async fn the_built_in_workflows_run_as_recorded() {
    let server = Server::start().await;
    let agent = server.agent().await;
    let mut steps = 0;
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../crates/domain/library/builtin");
    // No agent can replay a gate's result, or branches. `holds`, `triggers` and `pools` run these.
    let gated = ["verified-change", "issue-to-merge", "review-panel"];
    // Nor are the runs and workflows there that a trace makes up. `builtins` has real ones.
    let is_replayable = |trace: &Value| {
        gated.iter().all(|it| trace["workflow"] != *it)
            && trace["steps"].as_array().unwrap().iter().all(|step| step["facts"].is_null())
    };
    for trace in traces(&folder).filter(is_replayable) {
        steps += replay(&agent, trace["workflow"].as_str().unwrap(), &trace).await;
    }
    assert!(steps > 0);
}

#[tokio::test]
async fn outside_workflows_run_as_recorded() {
    let Some(folder) = env::var_os("CLEW_COMPAT_DIR") else {
        return eprintln!("skipped: CLEW_COMPAT_DIR is not set");
    };
    let (folder, server) = (Path::new(&folder), Server::start().await);
    let mut steps = 0;
    for (n, trace) in traces(folder).enumerate() {
        // A tenant each, since a trace starts with no notes.
        let agent = server.tenant(&format!("trace-{n}")).await;
        let slug = trace["workflow"].as_str().unwrap();
        agent.create(read(&folder.join(format!("workflows/{slug}.json")))).await;
        steps += replay(&agent, slug, &trace).await;
    }
    assert!(steps > 0);
    eprintln!("{steps} recorded steps matched");
}
