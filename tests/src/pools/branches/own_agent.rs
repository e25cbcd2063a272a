//! With no pool, the starter's agent is shown the branches.

use super::*;

fn listed(step: &Step) -> Vec<(&str, &str)> {
    step.0.lines().filter_map(|line| line.strip_prefix("  - ")?.split_once(": ")).collect()
}

#[tokio::test]
async fn an_agent_does_the_branches_in_turn_by_what_it_is_told() {
    let fleet = Fleet::with_parts().await;
    let workflow = fleet.boss.create(whole("Whole", json!({"pool": null, "maxActive": 2}))).await;
    let first =
        fleet.boss.start_with(&workflow, json!({"variables": {"items": ["a", "b", "c"]}})).await;
    let [("0", a), ("1", b)] = listed(&first)[..] else { panic!("{}", first.0) };
    let wait = async |seconds: u8| {
        let arguments = json!({"executionId": first.run(), "attemptId": first.attempt(), "timeoutSeconds": seconds});
        Step(fleet.boss.call("session", call("wait", arguments)).await)
    };
    // It has been told of these two, and may have handed them on.
    assert_contains(&wait(1).await.0, &["STILL WAITING", a, b]);

    assert_contains(&fleet.answer(b, text("B")).await.0, &["CONTINUATION REMINDER", first.run()]);
    let next = wait(30).await;
    let [("0", _), ("2", c)] = listed(&next)[..] else { panic!("{}", next.0) };
    assert!(!next.0.contains("STILL WAITING"));
    fleet.answer(c, text("C")).await;
    let (report, _) = tokio::join!(wait(30), fleet.answer(a, text("A")));
    assert_eq!(report.task().trim(), "A B C");
}

#[tokio::test]
async fn named_branches_may_each_have_a_pool_or_none() {
    let fleet = Fleet::with_parts().await;
    let branches = json!({
        "hosted": {"graphId": "part", "pool": "coders", "inputMapping": {"items[0]": "item"}},
        "own": {"graphId": "part", "inputMapping": {"items[1]": "item"}},
    });
    let none =
        json!({"branches": branches, "items": null, "as": null, "graphId": null, "pool": null});
    let run = fleet.fan_out(none, json!(["a", "b"])).await;
    let hosted = fleet.claim().await;
    let step = fleet.step_of(&run).await;
    let [("own", own)] = listed(&step)[..] else { panic!("{}", step.0) };
    assert_eq!([hosted.step().task(), fleet.step_of(own).await.task()], ["Do a", "Do b"]);
    fleet.answer(own, text("B")).await;
    hosted.answer("A").await;
    let fan = fleet.until_at(&run, "report").await;
    assert_eq!(fan["results"]["own"]["executionId"], own);
    assert_eq!(column(&fleet.branches(&run).await, "name"), json!(["hosted", "own"]));
}

#[tokio::test]
async fn the_step_names_only_the_branches_that_the_tenant_has_room_for() {
    let fleet = Fleet::with_parts().await;
    fleet.server.operate("tenant quotas home liveRuns=3");
    let workflow = fleet.boss.create(whole("Whole", json!({"pool": null}))).await;
    let first =
        fleet.boss.start_with(&workflow, json!({"variables": {"items": [1, 2, 3, 4]}})).await;
    let [("0", _), ("1", last)] = listed(&first)[..] else { panic!("{}", first.0) };
    assert_eq!(fleet.step_of(last).await.task(), "Do 2");
}
