//! How much an agent has to read.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::{Client, Tenant, client::field};

/// In bytes. An answer counts whole, as JSON-RPC, and a text as the model reads it.
#[derive(Debug)]
pub struct Sizes {
    /// The answers to `initialize` and `tools/list`.
    pub connecting: usize,
    pub instructions: usize,
    pub tool_list: usize,
    /// The answer that presents a step of the benchmark's loop.
    pub step: usize,
    /// The text of that step's directive, which is the workflow's own.
    pub directive: usize,
    /// The texts of a run of `write-workflow` in which all goes well, with the help that they
    /// prescribe.
    pub writing: usize,
}

impl Tenant {
    pub async fn sizes(&self) -> Result<Sizes> {
        let mut client = self.client().await?;
        let mut ask = async |method: &str| {
            let request = json!({"jsonrpc": "2.0", "id": 1, "method": method});
            client.post("/mcp", request.to_string()).await
        };
        let (greeting, tool_list) = (ask("initialize").await?, ask("tools/list").await?.len());
        let greeted: Value = serde_json::from_slice(&greeting)?;
        let instructions = greeted.pointer("/result/instructions").and_then(Value::as_str);
        let instructions = instructions.context("there are no instructions")?.len();

        let shown = client.start(&self.looping.workflow_id).await?;
        let step = client.received_bytes;
        let directive = between(&shown, "Your next task: ", "\n\nSuccess criteria: ")?.len();
        let (connecting, writing) = (greeting.len() + tool_list, writing(self, &mut client).await?);
        Ok(Sizes { connecting, instructions, tool_list, step, directive, writing })
    }
}

/// It writes the example of the manual's guide, and gives it a trial.
async fn writing(tenant: &Tenant, client: &mut Client) -> Result<usize> {
    let requirements = [
        "The bug is reproduced first, with checks that fail.",
        "A fix is tried three times at most, and each try runs every check.",
        "If none works, the person is told what was tried.",
    ];
    let purpose = "Used when a bug is reported. It ends with a fix that is proven.";
    let steps = json!([
        {"id": "plan", "work": "Reproduce the bug, and list the checks that fail.", "next": "fix"},
        {"id": "fix", "work": "Fix it, and give the checks' output.", "next": "The end, fix, or give-up"},
        {"id": "give-up", "work": "Tell the person what was tried.", "next": "A failed end"},
    ]);
    let mut run = Walk::start(client, "write-workflow", "none").await?;
    let design = [
        json!({"need": "new", "purpose": purpose, "requirements": requirements}),
        json!({"slug": "fix-bug", "steps": steps}),
        json!({"decision": "approve", "reply": "Yes, build it."}),
        json!({"errors": 0, "warnings": 0, "summary": "As outlined."}),
    ];
    run.answer(client, design).await?;

    let guide = client.call("help", r#"{"topic": "authoring"}"#).await?;
    let saved = tenant.install(between(&guide, "```json\n", "```")?).await?;
    run.answer(client, [json!({"saved": true, "workflowId": saved, "summary": "Saved."})]).await?;
    let mut trial = Walk::start(client, &saved, &run.id).await?;
    let fix = [json!({"checks": ["make test"]}), json!({"passed": true, "evidence": "ok"})];
    trial.answer(client, fix).await?;
    let tried = json!({"runs": [{"processId": trial.id, "route": "plan, fix"}], "faults": []});
    run.answer(client, [tried, json!({"summary": "It is saved.", "remaining": []})]).await?;
    ensure!(run.last().contains("completed successfully"), "it has not ended:\n{}", run.last());

    let mut bytes = run.texts.iter().map(String::len).sum();
    for topic in run.texts.iter().flat_map(|text| prescribed(text)).collect::<BTreeSet<_>>() {
        bytes += client.call("help", &json!({"topic": topic}).to_string()).await?.len();
    }
    Ok(bytes)
}

/// A run, with all that it has been shown.
struct Walk {
    id: String,
    texts: Vec<String>,
}

impl Walk {
    async fn start(client: &mut Client, workflow: &str, parent: &str) -> Result<Self> {
        let prepare = json!({
            "action": "prepare",
            "workflowId": workflow,
            "task": "A workflow for bug fixes",
            "parentExecutionId": parent,
        });
        let prepared = client.call("start", &prepare.to_string()).await?;
        let attempt = field(&prepared, "Start attempt ID: ")?;
        let execute = json!({"action": "execute", "startAttemptId": attempt});
        let first = client.call("start", &execute.to_string()).await?;
        Ok(Self { id: field(&first, "Process ID: ")?.into(), texts: vec![prepared, first] })
    }

    async fn answer<const N: usize>(
        &mut self,
        client: &mut Client,
        inputs: [Value; N],
    ) -> Result<()> {
        for input in inputs {
            let attempt = field(self.last(), "Step attempt ID: ")?;
            let step = json!({"processId": self.id, "attemptId": attempt, "input": input});
            self.texts.push(client.call("step", &step.to_string()).await?);
            ensure!(!self.last().contains("VALIDATION ERROR"), "{}", self.last());
        }
        Ok(())
    }

    fn last(&self) -> &str {
        self.texts.last().map_or("", String::as_str)
    }
}

/// The topics of each `help(…)` in a text.
fn prescribed(text: &str) -> impl Iterator<Item = &str> {
    let calls = text.split("help(").skip(1).filter_map(|rest| rest.split(')').next());
    calls.flat_map(|arguments| arguments.split('"').skip(1).step_by(2))
}

fn between<'a>(text: &'a str, opening: &str, closing: &str) -> Result<&'a str> {
    let part = text.split_once(opening).and_then(|(_, rest)| rest.split_once(closing));
    part.map(|(part, _)| part).with_context(|| format!("there is no {opening:?} in:\n{text}"))
}
