//! Fanning out in a pool, and the ways in which that ends.

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

use super::*;

#[tokio::test]
async fn results_keep_the_order_of_the_items_and_at_most_max_active_live() {
    let fleet = Fleet::with_parts().await;
    let run = fleet.fan_out(json!({"maxActive": 2}), json!(["a", "b", "c"])).await;
    let [a, b] = fleet.claims(2).await.try_into().ok().unwrap();
    assert!(fleet.has_no_work().await);
    assert_eq!(fleet.statuses(&run).await, json!(["running", "running", "pending"]));
    b.report("b", 7, Some(0.5)).await;
    let shown = &fleet.branches(&run).await[1];
    assert_eq!(
        json!([shown["index"], id(shown), shown["item"], shown["holder"], shown["spent"]["usd"]]),
        json!([1, b.run(), "b", "host-1", 0.5]),
    );
    let step = fleet.step_of(&run).await;
    fleet.boss.error("EXECUTION_HELD", "step", step.answer(json!({}))).await;

    assert_released(&b.answer("B").await);
    let c = fleet.claim().await;
    assert_eq!(c.step().task(), "Do c");
    c.answer("C").await;
    a.answer("A").await;
    let fan = fleet.until_at(&run, "report").await;
    let result = |claim: &Claim, text| json!({"executionId": claim.run(), "status": "completed", "output": {"work": {"text": text}}});
    let results = [result(&a, "A"), result(&b, "B"), result(&c, "C")];
    assert_eq!(fan, json!({"results": results, "succeeded": 3, "failed": 0}));
    assert_eq!(fleet.step_of(&run).await.task().trim(), "A B C");
    assert_eq!(fleet.hosting(&run).await["spent"]["inputTokens"], 7);
    // The branches have left their parent's row alone.
    assert_eq!(column(&fleet.boss.history(&step).await, "kind"), json!(["start", "join"]));
    let joins = "select count(*) from audit_records where kind = 'execution:join'";
    assert_eq!(fleet.server.number(joins).await, 1);
}

#[tokio::test]
async fn one_failure_more_than_is_tolerated_stops_the_rest() {
    let fleet = Fleet::with_parts().await;
    let run = fleet.fan_out(json!({"tolerate": 1, "maxActive": 2}), json!([1, 2, 3, 4])).await;
    let first = fleet.claims(2).await;
    first[0].answer("bad").await;
    let third = fleet.claim().await;
    expect(
        fleet.post(&format!("/runs/{}/stop", third.run()), json!({"reason": "Slow"})).await,
        200,
    );

    let fan = fleet.until_at(&run, "escalate").await;
    assert_eq!(column(results(&fan), "status"), json!(["failed", "stopped", "stopped", "stopped"]));
    assert_eq!(
        json!([fan["succeeded"], fan["failed"], fan["results"][3]["executionId"]]),
        json!([0, 4, null])
    );
    assert_lost(first[1].send(&first[1].body, text("late")).await);
    assert_eq!(fleet.live_runs().await, 1);
}

#[tokio::test]
async fn the_deadline_stops_what_is_left_and_keeps_what_has_ended() {
    let fleet = Fleet::with_parts().await;
    let connections = json!({"success": "report", "failed": "end", "expired": "escalate"});
    let run = fleet
        .fan_out(json!({"expiresAfter": "4s", "connections": connections}), json!([1, 2]))
        .await;
    fleet.claims(2).await[0].answer("in time").await;
    let fan = fleet.until_at(&run, "escalate").await;
    assert_eq!(column(results(&fan), "status"), json!(["completed", "stopped"]));
    assert_eq!(fleet.get(&format!("/runs/{run}/branches")).await["fanOut"]["status"], "expired");
    assert_eq!(fleet.live_runs().await, 1);
}

#[tokio::test]
async fn a_stop_reaches_the_branches_of_branches() {
    let fleet = Fleet::with_parts().await;
    fleet.boss.create(whole("Inner", json!({}))).await;
    let run = fleet.fan_out(json!({"graphId": "inner", "as": "items"}), json!([[1, 2], [3]])).await;
    let leaves = fleet.claims(3).await;
    assert_eq!(fleet.live_runs().await, 6);
    fleet.printed(&format!("run stop {run}"));
    assert_eq!(fleet.statuses(&run).await, json!(["stopped", "stopped"]));
    eventually("no run lives", async || (fleet.live_runs().await == 0).then_some(())).await;
    assert_lost(leaves[2].heartbeat().await);
}

#[tokio::test]
async fn a_run_that_arrives_among_10000_branches_is_claimed_next_and_does_not_starve_them() {
    let fleet = Fleet::with_parts().await;
    let run = fleet.fan_out(json!({}), Value::from_iter(0..10_000)).await;
    let all_offered = async || (fleet.get("/pools/coders").await["waiting"] == 20).then_some(());
    eventually("twenty are offered", all_offered).await;
    let mut is_newcomer = Vec::new();
    for _ in 0..4 {
        fleet.run("part", json!({})).await;
        let claimed = fleet.get(&format!("/runs/{}", fleet.claim().await.run())).await;
        is_newcomer.push(claimed["parentExecutionId"] != run);
    }
    assert_eq!(is_newcomer[..2], [true, false]);
    let page = fleet.get(&format!("/runs/{run}/branches?status=pending&limit=3")).await;
    assert_eq!(column(page["items"].as_array().unwrap(), "index"), json!([20, 21, 22]));
}

#[tokio::test]
async fn large_outputs_are_read_in_pages_by_the_agent_that_merges_them() {
    let fleet = Fleet::with_parts().await;
    let workflow = fleet.boss.create(whole("Whole", json!({"pool": null}))).await;
    let run = fleet.run(&workflow, json!({"variables": {"items": [1, 2, 3, 4, 5, 6]}})).await;
    for claim in fleet.claims(6).await {
        claim.answer(&"word ".repeat(2_000)).await;
    }
    let merger = fleet.claim().await;
    assert!(merger.step().0.len() < 30_000);
    assert_contains(&merger.step().0, &["only 2 of the 6", "action: \"branches\""]);
    let (mut offset, mut read) = (json!(0), Vec::new());
    while !offset.is_null() {
        let page = merger
            .agent
            .json("session", call("branches", json!({"executionId": run, "offset": offset})))
            .await;
        read.extend(
            page["branches"]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| it["output"]["work"]["text"].as_str().unwrap().len()),
        );
        offset = page["nextOffset"].clone();
    }
    assert_eq!(read, [10_000; 6]);
}

#[tokio::test]
async fn the_command_line_follows_lists_exports_and_replays_branches() {
    let fleet = Fleet::with_parts().await;
    let definition = whole("Whole", json!({"tolerate": 1}));
    let workflow = fleet.boss.create(definition.clone()).await;
    let run = fleet.run(&workflow, json!({"pool": null, "variables": {"items": ["a", "b"]}})).await;
    let claims = fleet.claims(2).await;
    let mut follower =
        fleet.command(&format!("run follow {run}")).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(follower.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(
        lines.any(|line| line.ends_with("fan: 0 of 2 completed, 0 failed or stopped, 2 running"))
    );
    claims[1].answer("bad").await;
    assert!(
        lines.any(|line| line.ends_with("fan: 0 of 2 completed, 1 failed or stopped, 1 running"))
    );
    assert_contains(
        &fleet.printed(&format!("run branches {run} --status failed")),
        &[claims[1].run(), "host-1"],
    );
    claims[0].answer("A").await;
    fleet.until_at(&run, "report").await;
    fleet.answer(&run, text("Reported")).await;
    assert_eq!(lines.last().unwrap(), "The run is completed.");
    assert!(follower.wait().unwrap().success());

    let save =
        |name: &str, text: String| std::fs::write(fleet.server.data_dir.join(name), text).unwrap();
    save("trace.json", fleet.printed(&format!("run export {run}")));
    save("whole.json", definition.to_string());
    save("part.json", part().to_string());
    let test = "workflow test whole.json trace.json --subgraph part=part.json";
    assert_contains(&fleet.printed(test), &["1 trace passed"]);
    save("part.json", part().to_string().replace("Do {{", "Skip {{"));
    let failed = fleet.command(test).output().unwrap();
    assert_contains(
        &String::from_utf8(failed.stdout).unwrap(),
        &["in branch 0, step 1", "+Skip a"],
    );
}

#[tokio::test]
async fn the_review_panel_gives_each_concern_a_fresh_agent_and_merges_their_findings() {
    let fleet = Fleet::start(json!({})).await;
    let run = fleet.run("clew/review-panel", json!({"task": "Pull request 12"})).await;
    let finding = |place: usize| json!({"place": format!("a.rs:{place}"), "problem": format!("It panics at {place}."), "blocks": true});
    for (place, claim) in fleet.claims(3).await.iter().enumerate() {
        assert_contains(
            &claim.step().0,
            &["Pull request 12", ["Correctness:", "Security:", "Tests:"][place]],
        );
        let review = json!({"reviewed": true, "findings": [finding(place)], "summary": "Read."});
        assert_released(&expect(claim.send(&claim.body, review).await, 200));
    }
    let merger = fleet.claim().await;
    assert_contains(&merger.step().0, &["Blocks: a.rs:0: It panics at 0.", "a.rs:1", "a.rs:2"]);
    let dropped =
        [1, 2].map(|place| json!({"problem": finding(place)["problem"], "reason": "As at 0."}));
    let merged = json!({"verdict": "changes", "findings": [finding(0)], "dropped": dropped, "summary": "One cause."});
    expect(merger.send(&merger.body, merged.clone()).await, 200);
    assert_eq!(fleet.result(&run).await["output"], merged);
}
