//! A run's result, and what a deploy job can rely on.

use serde_json::{Value, json};

use super::{Team, decide, guarded, review, told, wait, with};
use crate::support::{
    Agent, Step, call, clew,
    workflows::{ask, of, text},
};

impl Team {
    async fn result(&self, run: &Step) -> Value {
        let answer = self.agent.http.get(&format!("/api/v1/runs/{}/result", run.run())).await;
        assert_eq!(answer.status, 200, "{}", answer.text);
        answer.json()
    }

    /// The token that the manual gives a deploy job.
    async fn deploy_token(&self) -> String {
        let http = &self.agent.http;
        http.post("/api/v1/service-accounts", json!({"name": "deploy", "role": "auditor"})).await;
        let token = json!({"name": "production", "scopes": ["runs", "admin"]});
        let made = http.post("/api/v1/service-accounts/deploy/tokens", token).await;
        made.json()["token"].as_str().expect(&made.text).into()
    }

    #[track_caller]
    fn verify(&self, token: &str, run: &Step, question: &str, says: &str) {
        let mut command = clew();
        command.args(["run", "verify", run.run()]).args(question.split(' '));
        command.env("CLEW_SERVER", &self.server.url).env("CLEW_TOKEN", token);
        let (passed, said) = told(command.output().unwrap());
        assert!(
            said.contains(says) && passed == says.starts_with("Verified"),
            "{question}: {said}"
        );
    }

    /// Takes a run of [`guarded`] to its end.
    async fn ship(&self, agent: &Agent, workflow: &str, work: Value) -> Step {
        let held = agent.answer(&agent.start(workflow).await, work).await;
        decide(&self.owner, &held, "approve", "").await;
        agent.answer(&wait(agent, &held).await, text("shipped")).await
    }
}

fn failed_end() -> Value {
    json!({"id": "lost", "type": "end", "outcome": "failed", "finalOutput": ["work"]})
}

fn subgraph(id: &str, graph: &str, connections: Value) -> Value {
    json!({"id": id, "type": "subgraph", "graphId": graph, "connections": connections,
           "outputMapping": {"work.text": format!("{id}.said")}})
}

#[tokio::test]
async fn a_failed_run_looks_like_no_success_anywhere() {
    let team = Team::start().await;
    let (agent, http) = (&team.agent, &team.agent.http);
    let doomed = agent.create(of("Doomed", &[ask("work", "Try", "lost"), failed_end()])).await;
    let step = agent.start(&doomed).await;
    let path = format!("/api/v1/runs/{}/result?waitSeconds=", step.run());
    assert_eq!(http.get(&format!("{path}0")).await.status, 202);
    http.get(&format!("{path}51")).await.refuses(400, "`waitSeconds` is at most 50");

    let path = format!("{path}50");
    let (result, last) = tokio::join!(http.get(&path), agent.answer(&step, text("no luck")));
    let expected = json!({
        "executionId": step.run(), "status": "failed", "endNodeId": "lost", "stopReason": null,
        "output": {"work": {"text": "no luck"}}, "workflowId": doomed, "revision": 1, "gates": [],
    });
    assert_eq!(result.json(), expected);
    assert!(last.0.contains("WORKFLOW FAILED") && !last.is_complete(), "{}", last.0);
    assert_eq!(agent.answer(&step, text("no luck")).await.0, last.0);
    assert_eq!(http.items("/api/v1/runs?status=failed").await[0]["displayStatus"], "failed");
    assert!(http.items("/api/v1/runs?status=stopped").await.is_empty());
    for command in ["result", "follow"] {
        let (passed, said) = team.clew(&format!("run {command} {}", step.run()));
        assert!(!passed && said.contains("failed"), "{said}");
    }
    let page = team.owner.get(&format!("/runs/{}", step.run())).await.text;
    assert!(page.contains("It has ended as failed") && !page.contains(">completed<"), "{page}");

    // A caller fails with its subgraph, unless it has a way out.
    let bare = [subgraph("call", &doomed, json!({"success": "end"}))];
    let last = team.submit(&agent.create(of("Bare", &bare)).await, "a").await;
    assert_eq!(team.result(&last).await["status"], "failed");
    let ways = json!({"success": "end", "error": "mend"});
    let mut careful = subgraph("call", &doomed, ways);
    careful["outputMapping"] = json!({"work.text": "said"});
    let mut careful =
        of("Careful", &[careful, ask("mend", "{{said}}: {{call.subgraphError}}", "end")]);
    careful["variableRegistry"] = json!({"said": {"type": "string", "description": "Its answer"}});
    let mend = team.submit(&agent.create(careful).await, "b").await;
    assert!(mend.task().starts_with("b: The subgraph has ended as failed"), "{}", mend.0);

    agent.stop(&mend).await;
    let stopped = team.result(&mend).await;
    assert_eq!((&stopped["status"], &stopped["output"]), (&json!("stopped"), &Value::Null));
}

#[tokio::test]
async fn only_the_real_gate_of_the_real_workflow_verifies() {
    let team = Team::start().await;
    let (agent, deploy) = (&team.agent, &team.deploy_token().await);
    let real = agent.create(guarded(review(json!({})), &[])).await;
    let work = json!({"text": "abc", "execution_note": "unseen"});
    let run = team.ship(agent, &real, work).await;
    let gate = &team.result(&run).await["gates"][0];
    let expected = json!({"nodeId": "review", "path": "review", "basis": "approved", "by": ["owner"],
                          "subjectHash": gate["subjectHash"], "values": {"work": {"text": "abc"}}});
    assert_eq!(*gate, expected);

    let asked = "--workflow guarded --gate review --var";
    team.verify(
        deploy,
        &run,
        &format!("{asked} work.text=abc"),
        "Verified: review, approved by owner",
    );
    team.verify(deploy, &run, &format!("{asked} work.text=abd"), "was passed for");
    team.verify(deploy, &run, &format!("{asked} ship.text=shipped"), "did not read");
    team.verify(deploy, &run, "--workflow guarded --gate ship", "has no gate 'ship'");

    // The real one is private, so this is the only one that the job could list.
    let rival = team.member("rival", "member").await.token(&["runs", "workflows", "admin"]).await;
    let copy = with(guarded(review(json!({})), &[]), json!({"visibility": "public"}));
    let copied = team.ship(&rival, &rival.create(copy).await, text("abc")).await;
    team.verify(deploy, &copied, &format!("{asked} work.text=abc"), "does not name that one");
    team.verify(deploy, &copied, "--workflow rival/guarded --gate review", "Verified");
    team.verify(&rival.http.token, &run, "--workflow guarded --gate review", "not found");

    let live = team.submit(&real, "abc").await;
    team.verify(deploy, &live, "--workflow guarded --gate review", "has not ended");

    let shipping = agent.history(&run).await.pop().unwrap()["sequence"].clone();
    let asking = team.post(&format!("/runs/{}/forks", run.run()), json!({"step": shipping})).await;
    team.owner.submit(asking["confirmationUrl"].as_str().unwrap(), &[]).await;
    let fork = agent.http.items("/api/v1/runs").await[0]["executionId"].clone();
    let fork =
        Step(agent.call("session", call("current_step", json!({"executionId": fork}))).await);
    assert!(agent.answer(&fork, text("again")).await.is_complete());
    team.verify(deploy, &fork, "--workflow guarded --gate review", "no pass of the gate");

    let stricter = json!({"updateNodes": [{"nodeId": "review", "changes": {"quorum": 2}}]});
    assert_eq!(team.edit(&real, stricter).await["revision"], 2);
    team.verify(deploy, &run, "--workflow guarded --gate review", "asks for more");
}

#[tokio::test]
async fn a_subgraphs_gate_is_listed_and_no_added_gate_takes_its_name() {
    let team = Team::start().await;
    let (agent, token) = (&team.agent, &team.agent.http.token);
    let gate = review(json!({"connections": {"approved": "ship", "returned": "lost"}}));
    let child = agent.create(guarded(gate, &[failed_end()])).await;
    let calls = |id, next| json!({"id": id, "type": "subgraph", "graphId": child, "connections": {"success": next}});
    let parent = agent.create(of("Parent", &[calls("release", "end")])).await;
    let run = team.ship(agent, &parent, text("abc")).await;
    assert_eq!(team.result(&run).await["gates"][0]["path"], "release/review");
    for gate in ["review", "release/review"] {
        team.verify(
            token,
            &run,
            &format!("--workflow {parent} --gate {gate} --var work.text=abc"),
            "Verified",
        );
    }

    // Its callers rely on a refused run's failing.
    let excuse = json!({"updateNodes": [{"nodeId": "lost", "changes": {"outcome": "completed"}}]});
    let saved = team.edit(&child, excuse).await;
    assert!(saved["draft"].as_str().unwrap().contains("alters the gate"), "{saved}");

    let twice = agent.create(of("Twice", &[calls("one", "two"), calls("two", "end")])).await;
    let second = team.ship(agent, &twice, text("a")).await;
    let held = agent.answer(&second, text("b")).await;
    decide(&team.owner, &held, "approve", "").await;
    let run = agent.answer(&wait(agent, &held).await, text("shipped")).await;
    team.verify(token, &run, &format!("--workflow {twice} --gate review"), "Several gates");
    team.verify(
        token,
        &run,
        &format!("--workflow {twice} --gate one/review --var work.text=b"),
        "was passed for",
    );
}

#[tokio::test]
async fn a_pass_keeps_the_value_that_the_gate_saw() {
    let team = Team::start().await;
    let swap = json!({"id": "swap", "type": "expression", "expressions": ["commit = 'evil'"],
                      "connections": {"default": "ship"}});
    let ways = json!({"approved": "swap", "returned": "work"});
    let gate = review(json!({"subject": "Ship {{commit}}", "connections": ways}));
    let mut workflow = guarded(gate, &[swap]);
    workflow["variableRegistry"] =
        json!({"commit": {"type": "string", "description": "It", "default": "good"}});
    let run = team.ship(&team.agent, &team.agent.create(workflow).await, text("a")).await;
    let result = team.result(&run).await;
    assert_eq!(result["output"]["commit"], "evil");
    assert_eq!(result["gates"][0]["values"], json!({"commit": "good"}));
}
