//! Saves, migrations and transfers while branches live, and what others see of them.

use super::*;

async fn reword(fleet: &Fleet, workflow: &str, node: &str, changes: Value) {
    let changes = json!({"updateNodes": [{"nodeId": node, "changes": changes}]});
    fleet
        .boss
        .json("manage", call("edit", json!({"workflowId": workflow, "changes": changes})))
        .await;
}

#[tokio::test]
async fn branches_keep_the_version_that_the_run_began_with_and_outlast_its_migration() {
    let fleet = Fleet::with_parts().await;
    let workflow = fleet.boss.create(whole("Whole", json!({"maxActive": 1}))).await;
    let run = fleet.run(&workflow, json!({"pool": null, "variables": {"items": ["a", "b"]}})).await;
    let first = fleet.claim().await;
    let migrate = async || {
        expect(fleet.post("/workflows/whole/migrations", json!({})).await, 200)["runs"][0].clone()
    };
    reword(&fleet, "part", "work", json!({"directive": "Reworded"})).await;
    reword(&fleet, "whole", "report", json!({"directive": "{{fan.succeeded}} done"})).await;
    assert_eq!(migrate().await["outcome"], "moved");
    reword(&fleet, "whole", "fan", json!({"as": "other"})).await;
    assert_contains(&migrate().await.to_string(), &["refused", "once they have ended"]);

    first.answer("A").await;
    let second = fleet.claim().await;
    assert_eq!(second.step().task(), "Do b");
    second.answer("B").await;
    fleet.until_at(&run, "report").await;
    assert_eq!(fleet.step_of(&run).await.task(), "2 done");
    // A replay knows of the migration too.
    fleet.answer(&run, text("Reported")).await;
    let fork = expect(fleet.post(&format!("/runs/{run}/forks"), json!({"step": 4})).await, 200);
    assert_eq!(fleet.step_of(id(&fork)).await.task(), "2 done");
    assert_eq!(fleet.statuses(id(&fork)).await, json!(["completed", "completed"]));
}

#[tokio::test]
async fn a_run_is_handed_over_with_its_branches() {
    let fleet = Fleet::with_parts().await;
    fleet.server.joined(&fleet.owner, "heir@home.example", "member").await;
    let run = fleet.fan_out(json!({"maxActive": 1}), json!(["a", "b"])).await;
    let first = fleet.claim().await;
    let alone = fleet
        .boss
        .http
        .put(&format!("/api/v1/runs/{}/owner", first.run()), json!({"member": "heir"}))
        .await;
    refused(alone, 400, "INVALID_INPUT", &["goes with its parent", &run]);
    fleet.printed(&format!("run transfer {run} heir"));
    fleet.claim().await.answer("A").await;
    for branch in [first, fleet.claim().await] {
        assert_eq!(fleet.get(&format!("/runs/{}", branch.run())).await["ownerHandle"], "heir");
    }
}

#[tokio::test]
async fn an_administrator_sees_no_note_that_a_parent_has_given_to_its_branches() {
    let fleet = Fleet::start(json!({})).await;
    let member = fleet
        .server
        .joined(&fleet.owner, "member@home.example", "member")
        .await
        .token(&["runs", "workflows"])
        .await;
    // Long enough that a page shows only the start of what holds it.
    let note = format!("a private thought{}", " and more".repeat(9_000));
    member.call("notes", call("save", json!({"key": "diary", "value": note}))).await;
    let mut echoing = part();
    echoing["nodes"][2]["finalOutput"] = json!(["item"]);
    member.create(echoing).await;
    let mut definition = whole(
        "Whole",
        json!({"pool": null, "inputMapping": {"read.hits[0].value": "item"}, "as": "n"}),
    );
    let read = json!({"id": "read", "type": "read-note", "outputVariable": "hits", "connections": {"default": "fan"}});
    definition["nodes"][0]["connections"]["default"] = "read".into();
    definition["nodes"].as_array_mut().unwrap().push(read);
    let parent = member
        .start_with(&member.create(definition).await, json!({"variables": {"items": [1]}}))
        .await;
    let branch = id(&fleet.branches(parent.run()).await[0]).to_owned();
    let step =
        expect(member.http.get(&format!("/api/v1/runs/{branch}/step")).await, 200)["step"].clone();
    assert_eq!(step["directive"], format!("Do {note}"));
    let attempt = format!("/api/v1/runs/{branch}/attempts/{}", step["attemptId"].as_str().unwrap());
    expect(member.http.put(&attempt, json!({"input": text("ok")})).await, 200);

    let run = parent.run();
    for path in [
        &branch,
        &format!("{branch}/history"),
        &format!("{branch}/result"),
        run,
        &format!("{run}/branches"),
    ] {
        let shown = fleet.get(&format!("/runs/{path}")).await.to_string();
        assert!(!shown.contains("private thought"), "{path}: {shown}");
    }
    for page in [&branch, run] {
        assert!(!fleet.owner.get(&format!("/runs/{page}")).await.text.contains("private thought"));
    }
}

#[tokio::test]
async fn a_branch_that_retention_has_removed_still_has_its_result() {
    let fleet = Fleet::with_parts().await;
    let run = fleet.fan_out(json!({}), json!(["a", "b"])).await;
    let claims = fleet.claims(2).await;
    claims[0].answer("A").await;
    fleet.server.sql(&format!("delete from executions where id = '{}'", claims[0].run())).await;
    claims[1].answer("B").await;
    fleet.until_at(&run, "report").await;
    assert_eq!(fleet.step_of(&run).await.task().trim(), "A B");
}

#[tokio::test]
async fn a_parents_redact_answers_covers_its_branches() {
    let (fleet, secret) = (Fleet::with_parts().await, format!("ghp_{}", "a1B2".repeat(9)));
    let workflow =
        fleet.boss.create(with(whole("Whole", json!({})), json!({"redactAnswers": true}))).await;
    let run = fleet.run(&workflow, json!({"pool": null, "variables": {"items": [1]}})).await;
    let claim = fleet.claim().await;
    claim
        .agent
        .call("session", call("update-note", json!({"executionId": claim.run(), "note": secret})))
        .await;
    claim.answer(&secret).await;
    assert_contains(&fleet.until_at(&run, "report").await.to_string(), &["REDACTED"]);
    assert!(
        !fleet.get(&format!("/runs/{}/history", claim.run())).await.to_string().contains(&secret)
    );
}

#[tokio::test]
async fn no_branch_starts_for_a_version_that_is_withdrawn() {
    let fleet = Fleet::with_parts().await;
    let workflow = fleet.boss.create(whole("Whole", json!({"maxActive": 1}))).await;
    let run = fleet.run(&workflow, json!({"pool": null, "variables": {"items": [1, 2]}})).await;
    let first = fleet.claim().await;
    let withdraw = format!("/workflows/{workflow}/versions/1/withdraw");
    expect(fleet.post(&withdraw, json!({})).await, 200);
    first.answer("A").await;
    let failed = async || fleet.branches(&run).await.pop().filter(|it| it["status"] == "failed");
    assert_contains(&eventually("it has failed", failed).await.to_string(), &["withdrawn"]);
}
