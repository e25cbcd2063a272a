//! Every tool action as a model calls it that fills in every argument of the catalog.

use serde_json::{Value, json};

use super::{Call, World, cases, outcome, things::Things};

/// Each field of an object gets the blank too.
fn filled(schema: &Value, blank: &Value) -> Value {
    match schema["properties"].as_object() {
        Some(fields) => fields.iter().map(|(name, it)| (name, filled(it, blank))).collect(),
        None => blank.clone(),
    }
}

async fn try_each_action_with(blank: Value) {
    let (world, mut faults) = (World::start().await, Vec::new());
    let owner = &world.owner().1.http;
    let catalog = owner.legacy("tools/list", json!({})).await.json();
    let cases = cases::tools();
    for tool in catalog["result"]["tools"].as_array().unwrap() {
        let own: Vec<_> =
            cases.iter().filter(|it| it.line.split(' ').next() == tool["name"].as_str()).collect();
        assert!(!own.is_empty(), "{} has no case", tool["name"]);
        for case in own {
            let body = Things::of(&world).name(case.body).await;
            let given: Value = format!("{{{body}}}").parse().unwrap();
            let mut arguments = filled(&tool["inputSchema"], &blank).as_object().unwrap().clone();
            if blank == 0 {
                arguments.remove("expectedRevision");
            }
            arguments.extend(given.as_object().unwrap().clone());
            let fields = arguments.iter().map(|(name, value)| format!("{}:{value}", json!(name)));
            let call = Call { line: case.line.into(), body: Vec::from_iter(fields).join(",") };
            let answer = call.by(owner).await;
            if outcome(&answer) != case.ends_in.unwrap_or("ok") {
                faults.push(format!("{}: {}", case.line, answer.text));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[tokio::test]
async fn each_optional_argument_may_be_an_empty_text() {
    try_each_action_with(json!("")).await;
}

/// But for `expectedRevision`, whose 0 is a guard.
#[tokio::test]
async fn each_optional_argument_may_be_zero() {
    try_each_action_with(json!(0)).await;
}

#[tokio::test]
async fn each_optional_argument_may_be_null() {
    try_each_action_with(Value::Null).await;
}
