//! The ways in which one tenant floods a server.

use anyhow::Result;
use bytes::Bytes;
use clew_load::{Agent, Client, Cue, Player, Tenant, players};
use serde_json::{Value, json};

const NOTES: usize = 18_000;
/// A step may look up 1,000 notes.
const NOTES_PER_STEP: usize = 900;
const KNOWLEDGE_FILES: usize = 1_000;
const EACH_ITEMS: usize = 640;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Load {
    /// Steps from --agents connections, which go on past the rate limit
    RateLimit,
    /// `notes list` from 64 connections, over 18,000 notes
    Notes,
    /// Dry runs of a push of 4 MB of knowledge, from 24 connections
    DryRuns,
    /// Steps from 16 connections, each of which renders a nested `#each` over 640 items
    NestedEach,
}

/// One connection, which makes the same kind of call again and again.
pub(super) enum Caller {
    Steps(Player),
    Tool { client: Client, name: &'static str, arguments: &'static str },
    Post { client: Client, path: &'static str, body: Bytes },
}

impl Load {
    /// Gives the tenant the data that the load works on. It may take longer than a connection idles.
    pub(super) async fn prepare(self, tenant: &Tenant) -> Result<()> {
        if self == Self::Notes { save_notes(tenant).await } else { Ok(()) }
    }

    pub(super) async fn callers(self, tenant: Tenant, agents: usize) -> Result<Vec<Caller>> {
        let mut callers = Vec::new();
        match self {
            Self::RateLimit => {
                callers.extend(players(&[tenant], agents).await?.into_iter().map(Caller::Steps));
            }
            Self::Notes => {
                for _ in 0..64 {
                    callers.push(Caller::tool(&tenant, "notes", r#"{"action":"list"}"#).await?);
                }
            }
            Self::DryRuns => {
                let (path, body) = ("/api/v1/knowledge", Bytes::from(dry_run().to_string()));
                for _ in 0..24 {
                    let (client, body) = (tenant.client().await?, body.clone());
                    callers.push(Caller::Post { client, path, body });
                }
            }
            Self::NestedEach => {
                let input = json!({"items": vec![0; EACH_ITEMS]}).to_string();
                let cue = |expected: &str, input: &str| Cue {
                    expected: expected.into(),
                    input: input.into(),
                };
                let cues = vec![cue("Send the items", &input), cue("Compared them all", "{}")];
                let script = tenant.script(&nested_each().to_string(), cues).await?;
                for _ in 0..16 {
                    callers.push(Caller::Steps(tenant.player_on(&script).await?));
                }
            }
        }
        Ok(callers)
    }
}

impl Caller {
    pub(super) async fn tool(
        tenant: &Tenant,
        name: &'static str,
        arguments: &'static str,
    ) -> Result<Self> {
        Ok(Self::Tool { client: tenant.client().await?, name, arguments })
    }
}

/// A call that is no step counts as a run of one step.
impl Agent for Caller {
    fn answered(&self) -> Option<usize> {
        if let Self::Steps(player) = self { player.answered() } else { None }
    }

    async fn start(&mut self) -> Result<()> {
        if let Self::Steps(player) = self { player.start().await } else { Ok(()) }
    }

    async fn step(&mut self) -> Result<usize> {
        Ok(match self {
            Self::Steps(player) => player.step().await?,
            Self::Tool { client, name, arguments } => client.call(name, arguments).await?.len(),
            Self::Post { client, path, body } => client.post(path, body.clone()).await?.len(),
        })
    }
}

async fn save_notes(tenant: &Tenant) -> Result<()> {
    let save = json!({
        "id": "then", "type": "write-note", "batchMode": true, "source": "take.items",
        "connections": {"default": "end"},
    });
    let workflow = taking_items("Saving notes", &save).to_string();
    for first in (0..NOTES).step_by(NOTES_PER_STEP) {
        let note = |n| {
            let tags: Vec<_> =
                (1..=10).map(|tag| format!("tag-{tag}-{}", n % (tag * tag))).collect();
            json!({"key": format!("note-{n}"), "value": "x", "tags": tags})
        };
        let items: Vec<_> = (first..first + NOTES_PER_STEP).map(note).collect();
        let cue =
            Cue { expected: "Send the items".into(), input: json!({"items": items}).to_string() };
        tenant.player_of(&workflow, vec![cue]).await?.advance(1).await?;
    }
    Ok(())
}

fn dry_run() -> Value {
    let file = |n| {
        let text =
            format!("# Page {n}\n\n{}", "Deploy the service, then check its health. ".repeat(95));
        json!({"path": format!("docs/page-{n}.md"), "text": text})
    };
    json!({"dryRun": true, "files": (0..KNOWLEDGE_FILES).map(file).collect::<Vec<_>>()})
}

fn nested_each() -> Value {
    let directive = "{{#each take.items}}{{#each take.items}}{{#if this}}.{{/if}}{{/each}}{{/each}}\
                     Compared them all.";
    let show = json!({
        "id": "then", "type": "agent-directive", "directive": directive,
        "completionCondition": "Read", "connections": {"success": "end"},
    });
    taking_items("Nested each", &show)
}

/// Asks for `items`, and goes on to the node `then`.
fn taking_items(name: &str, then: &Value) -> Value {
    let take = json!({
        "id": "take", "type": "agent-directive", "directive": "Send the items.",
        "completionCondition": "Sent", "connections": {"success": "then"},
        "inputSchema": {"type": "object", "properties": {"items": {"type": "array"}}, "required": ["items"]},
    });
    let start = json!({"id": "start", "type": "start", "connections": {"default": "take"}});
    json!({
        "metadata": {"name": name, "version": "1.0.0", "description": "A load of `clew bench --flood`"},
        "nodes": [start, take, then, {"id": "end", "type": "end"}],
    })
}
