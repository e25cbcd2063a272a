//! A tenant that has the benchmark's loop.

use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use url::Url;
use uuid::Uuid;

use crate::{Client, Cue, LOOP, LOOP_STEPS, Player, Script};

#[derive(Clone)]
pub struct Tenant {
    url: Url,
    token: String,
    pub(crate) looping: Arc<Script>,
}

impl Tenant {
    pub async fn create(url: &Url, operator_token: &str) -> Result<Self> {
        let slug = format!("bench-{}", Uuid::new_v4());
        let request = json!({"slug": slug, "owner": {"email": "bench@example.com"}});
        let mut operator = Client::connect(url, operator_token).await?;
        let created = operator.post("/api/v1/tenants", request.to_string()).await?;
        Self::of_token(url, &text_in(&created, "token")?).await
    }

    pub async fn of_token(url: &Url, token: &str) -> Result<Self> {
        let workflow_id = install(Client::initialized(url, token).await?, LOOP).await?;
        let looping = Arc::new(Script { workflow_id, cues: Cue::of_loop(LOOP_STEPS) });
        Ok(Self { url: url.clone(), token: token.into(), looping })
    }

    pub async fn client(&self) -> Result<Client> {
        Client::initialized(&self.url, &self.token).await
    }

    /// An agent of the loop.
    pub async fn player(&self) -> Result<Player> {
        self.player_on(&self.looping).await
    }

    /// An agent of another workflow, which is given as JSON.
    pub async fn player_of(&self, workflow: &str, cues: Vec<Cue>) -> Result<Player> {
        self.player_on(&self.script(workflow, cues).await?).await
    }

    /// Installs a workflow for several agents.
    pub async fn script(&self, workflow: &str, cues: Vec<Cue>) -> Result<Arc<Script>> {
        Ok(Arc::new(Script { workflow_id: self.install(workflow).await?, cues }))
    }

    pub async fn player_on(&self, script: &Arc<Script>) -> Result<Player> {
        Ok(Player::new(self.client().await?, Arc::clone(script)))
    }

    pub(crate) async fn install(&self, workflow: &str) -> Result<String> {
        install(self.client().await?, workflow).await
    }
}

/// Spreads `count` agents of the loop over `tenants`.
pub async fn players(tenants: &[Tenant], count: usize) -> Result<Vec<Player>> {
    let mut players = Vec::new();
    for tenant in tenants.iter().cycle().take(count) {
        players.push(tenant.player().await?);
    }
    Ok(players)
}

/// Returns the workflow's id.
async fn install(mut client: Client, workflow: &str) -> Result<String> {
    let create = format!(r#"{{"action":"create","overwrite":true,"workflow":{workflow}}}"#);
    text_in(client.call("manage", &create).await?.as_bytes(), "workflowId")
}

fn text_in(json: &[u8], key: &str) -> Result<String> {
    let answer: Value = serde_json::from_slice(json)?;
    let text = answer.get(key).and_then(Value::as_str);
    Ok(text.with_context(|| format!("the server's answer has no `{key}`"))?.into())
}
