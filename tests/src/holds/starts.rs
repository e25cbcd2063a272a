//! Starting a run from the command line, and from the console's form.

use serde_json::{Value, json};

use super::{Team, with};
use crate::support::workflows::{ask, of};

fn with_parameters(slug: &str, nodes: &[Value]) -> Value {
    let parameter = |kind, default| json!({"type": kind, "description": "It", "parameter": true, "default": default});
    let registry =
        json!({"commit": parameter("string", json!("")), "tries": parameter("integer", json!(1))});
    with(of(slug, nodes), json!({"slug": slug, "variableRegistry": registry}))
}

#[tokio::test]
async fn the_command_types_each_value_and_succeeds_only_if_the_run_completes() {
    let team = Team::start().await;
    let is_none = json!({"operator": "eq", "left": {"contextPath": "tries"}, "right": 0});
    let nodes = [
        json!({"id": "any", "type": "condition", "cases": [{"when": is_none, "output": "none"}],
               "connections": {"default": "end", "none": "lost"}}),
        json!({"id": "lost", "type": "end", "outcome": "failed"}),
    ];
    team.agent.create(with_parameters("instant", &nodes)).await;

    let (passed, said) =
        team.clew("run start instant --var commit=1234 --var tries=2 --wait --json");
    let result: Value = serde_json::from_str(said.lines().next().unwrap()).expect(&said);
    assert!(passed && result["status"] == "completed", "{said}");
    assert_eq!(
        (&result["output"]["commit"], &result["output"]["tries"]),
        (&json!("1234"), &json!(2))
    );
    for (options, says) in [
        ("--var tries=0 --wait", "Status     failed"),
        ("--var tries=many", "--var tries: its type is integer"),
        ("--var tires=1", "tires: is not a parameter"),
        ("--pool nowhere", "There is no pool 'nowhere'"),
        ("--priority -11", "from -10 to 10"),
    ] {
        let (passed, said) = team.clew(&format!("run start instant {options}"));
        assert!(!passed && said.contains(says), "{options}: {said}");
    }
    let keyed = "run start instant --max-usd 2.50 --max-duration 2h --idempotency-key job-7";
    assert_eq!(team.clew(keyed), (true, team.clew(keyed).1));
    assert_eq!(team.agent.http.items("/api/v1/runs").await.len(), 3);
}

#[tokio::test]
async fn the_form_is_made_of_the_parameters_and_starts_one_run_in_a_pool() {
    let team = Team::start().await;
    let http = &team.agent.http;
    team.agent
        .create(with_parameters("fixing", &[ask("work", "{{task}} {{commit}} {{tries}}", "end")]))
        .await;
    assert_eq!(http.put("/api/v1/pools/coders", json!({"members": ["owner"]})).await.status, 201);
    let path = "/workflows/fixing/start";
    let page = team.owner.get(path).await;
    assert!(
        page.text.contains("(by default 1)") && page.text.contains("The pool coders"),
        "{}",
        page.text
    );

    let send = async |usd| {
        let typed = [
            ("task", "Fix <it>"),
            ("field0", "1234"),
            ("field1", "3"),
            ("pool", "coders"),
            ("usd", usd),
        ];
        let hidden = [("key", page.field("key")), ("version", page.field("version"))];
        team.owner.submit(path, &[&typed[..], &hidden].concat()).await
    };
    let refused = send("a lot").await;
    refused.refuses(400, "is no amount of dollars");
    assert!(refused.text.contains("Fix &#60;it&#62;</textarea>"), "{}", refused.text);
    assert_eq!(send("5").await.redirect(), send("5").await.redirect());

    let claim = http.post("/api/v1/pools/coders/claims", json!({"runner": "r"})).await.json();
    assert_eq!(claim["step"]["directive"], "Fix <it> 1234 3");

    // Handing it over ends the claim, and the step is offered again.
    team.member("boris", "member").await;
    let run = claim["executionId"].as_str().unwrap();
    team.owner.submit(&format!("/runs/{run}/owner"), &[("member", "boris")]).await.redirect();
    let beat = format!("/api/v1/claims/{}/heartbeat", claim["claimId"].as_str().unwrap());
    assert_eq!(http.post(&beat, json!({})).await.status, 409);
    http.bodiless(reqwest::Method::DELETE, beat.trim_end_matches("/heartbeat")).await;
    let again = http.post("/api/v1/pools/coders/claims", json!({"runner": "r"})).await;
    assert_eq!(again.json()["step"]["directive"], "Fix <it> 1234 3", "{}", again.text);
}
