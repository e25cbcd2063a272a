//! A tenant that has the benchmark's loop.

use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use url::Url;
use uuid::Uuid;

use crate::{
    Client, Cue, KNOWLEDGE_ITEMS, KnowledgeFile, LOOP, LOOP_STEPS, Player, Script, client::text_in,
};

const FILES_PER_PUSH: usize = 1_000;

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

    /// Gives it much knowledge, and its loop a role, so that each step's budget is filled.
    pub async fn with_knowledge(self) -> Result<Self> {
        let file = |at| {
            let file = KnowledgeFile::numbered(at);
            json!({"path": file.path(), "text": file.text})
        };
        let files: Vec<_> = (0..KNOWLEDGE_ITEMS).map(file).collect();
        let mut client = self.client().await?;
        for files in files.chunks(FILES_PER_PUSH) {
            client.post("/api/v1/knowledge", json!({"files": files}).to_string()).await?;
        }

        let mut workflow: Value = serde_json::from_str(LOOP)?;
        let work = workflow.pointer_mut("/nodes/1").and_then(Value::as_object_mut);
        work.context("the loop has no task")?.extend([
            ("role".into(), json!("implementation")),
            ("limits".into(), json!({"maxVisits": "unlimited"})),
        ]);
        let looping = self.script(&workflow.to_string(), Cue::of_loop(LOOP_STEPS)).await?;
        Ok(Self { looping, ..self })
    }

    pub async fn client(&self) -> Result<Client> {
        Client::initialized(&self.url, &self.token).await
    }

    /// An agent of the loop.
    pub async fn player(&self) -> Result<Player> {
        self.player_on(&self.looping).await
    }

    /// One that keeps within a token's default rate limit, by using one token after another.
    pub async fn rationed_player(&self) -> Result<Player> {
        Ok(Player::new(self.client().await?.rationed(), Arc::clone(&self.looping)))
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
