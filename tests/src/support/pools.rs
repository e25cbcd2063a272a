//! A pool, and runs for it.

use serde_json::{Value, json};

use super::Http;

/// Makes a pool whose one member is a new service account, and returns that member's token.
pub async fn with_member(admin: &Http, pool: &str, mut settings: Value) -> String {
    let name = format!("{pool}-bot");
    let account = admin.post("/api/v1/service-accounts", json!({"name": name})).await;
    assert_eq!(account.status, 201, "{}", account.text);
    let path =
        format!("/api/v1/service-accounts/{}/tokens", account.json()["id"].as_str().unwrap());
    let token = admin.post(&path, json!({"name": "runner", "scopes": ["runs"]})).await;
    settings["members"] = json!([name]);
    let saved = admin.put(&format!("/api/v1/pools/{pool}"), settings).await;
    assert_eq!(saved.status, 201, "{}", saved.text);
    token.json()["token"].as_str().unwrap().into()
}

/// Returns the run's id.
pub async fn start(starter: &Http, workflow: &str, pool: &str, mut fields: Value) -> String {
    (fields["workflowId"], fields["pool"]) = (json!(workflow), json!(pool));
    let started = starter.post("/api/v1/runs", fields).await;
    assert_eq!(started.status, 201, "{}", started.text);
    started.json()["executionId"].as_str().unwrap().into()
}
