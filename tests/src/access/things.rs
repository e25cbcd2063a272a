//! What a case names with `$`: real things of the tenant `home`, made anew for each case.

use std::collections::HashMap;

use serde_json::{Value, json};
use uuid::Uuid;

use super::World;
use crate::support::{Step, browser::PASSWORD, call, oauth::Client, workflows};

/// Is in the name or the text of each, and must never reach a stranger.
pub const MARK: &str = "homespun";

pub struct Things<'a> {
    world: &'a World,
    made: HashMap<String, String>,
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

impl<'a> Things<'a> {
    pub fn of(world: &'a World) -> Self {
        Self { world, made: HashMap::new() }
    }

    /// Whether any is a thing that only `home` has.
    pub fn are_named(&self) -> bool {
        self.made.keys().any(|name| !["definition", "fields", "fresh"].contains(&&**name))
    }

    /// Makes `$run` the run that `$claim` is on.
    pub async fn take_claimed_run(&mut self) {
        let run = self.get("claimed").await;
        self.made.insert("attempt".into(), self.made["claims_attempt"].clone());
        self.made.insert("run".into(), run);
    }

    pub async fn name(&mut self, template: &str) -> String {
        let template = template.replace("/=", "/");
        let mut parts = template.split('$');
        let mut named = parts.next().unwrap().to_owned();
        for part in parts {
            let end = part.find(|c: char| !c.is_ascii_lowercase() && c != '_');
            let (name, rest) = part.split_at(end.unwrap_or(part.len()));
            named = named + &self.get(name).await + rest;
        }
        named
    }

    async fn get(&mut self, name: &str) -> String {
        if !self.made.contains_key(name) {
            let made = Box::pin(self.make(name)).await;
            self.made.insert(name.into(), made);
        }
        self.made[name].clone()
    }

    async fn make(&mut self, name: &str) -> String {
        let (browser, agent) = self.world.owner();
        let (server, fresh) = (&self.world.server, format!("x{}", Uuid::new_v4().simple()));
        let marked = format!("{MARK}-{}", &fresh[..12]);
        let tool = async |tool, action, arguments| agent.json(tool, call(action, arguments)).await;
        let post = async |path: &str, body| {
            text(&agent.http.post(&format!("/api/v1{path}"), body).await.json()["id"])
        };
        match name {
            "fresh" => fresh,
            "guess" => {
                let tenant = self.get("tenant").await.replace('-', "");
                format!("{tenant}{}", "0".repeat(40))
            }
            "tenant" => text(&self.world.operator().get("/api/v1/tenants/home").await.json()["id"]),
            "spare" => {
                server.create_tenant(&fresh, &format!("{fresh}@example.com"), PASSWORD).await;
                server.operate(&format!("tenant suspend {fresh}"));
                fresh
            }
            "definition" => definition(&fresh).to_string(),
            "fields" => {
                let definition = self.get("definition").await;
                definition[1..definition.len() - 1].into()
            }
            "workflow" => agent.create(definition(&marked)).await,
            "start" => {
                text(&agent.prepare(&self.get("workflow").await, json!({})).await["startAttemptId"])
            }
            "run" => {
                let step = agent.start(&self.get("workflow").await).await;
                self.made.insert("attempt".into(), step.attempt().into());
                step.run().into()
            }
            // A page that does not find a pool quotes its name.
            "pool" | "unmarked_pool" => {
                let marked = if name == "pool" { marked } else { fresh };
                agent
                    .http
                    .put(&format!("/api/v1/pools/{marked}"), json!({"members": ["owner"]}))
                    .await;
                marked
            }
            "trigger" | "unmarked_trigger" => {
                let name = if name == "trigger" { marked } else { fresh };
                let (on, signal) =
                    (json!({"cron": "0 0 29 2 *"}), json!({"name": MARK, "key": "k"}));
                let settings = json!({"on": on, "signal": signal});
                agent.http.put(&format!("/api/v1/triggers/{name}"), settings).await;
                name
            }
            "claimed" => {
                // One pool serves all cases, so a run that is released must not be offered again.
                agent
                    .http
                    .put("/api/v1/pools/all", json!({"members": ["owner"], "maxLapses": 1}))
                    .await;
                agent.start_with(&self.get("workflow").await, json!({"pool": "all"})).await;
                let claim = agent
                    .http
                    .post("/api/v1/pools/all/claims", json!({"runner": "r"}))
                    .await
                    .json();
                let parts = [
                    ("claim", "/claimId"),
                    ("claims_token", "/token"),
                    ("claims_attempt", "/step/attemptId"),
                ];
                self.made.extend(
                    parts.map(|(name, at)| (name.into(), text(claim.pointer(at).unwrap()))),
                );
                text(&claim["executionId"])
            }
            "claim" | "claims_token" => {
                self.get("claimed").await;
                self.made[name].clone()
            }
            "attempt" => panic!("name $run before $attempt"),
            "ended" => {
                let step = agent.start(&self.get("workflow").await).await;
                agent.stop(&step).await;
                step.run().into()
            }
            "gated" => {
                let connections = json!({"approved": "end", "returned": "end"});
                let gate = json!({"id": "it", "type": "approval", "subject": MARK, "connections": connections});
                agent.create(workflows::of(&marked, &[gate])).await
            }
            "held" => agent.start(&self.get("gated").await).await.run().into(),
            "subject_hash" => {
                let page = browser.get(&self.name("/approvals/$held/1").await).await;
                page.field("subjectHash").into()
            }
            "confirmation" => {
                let (workflow, _) = (self.get("gated").await, self.get("held").await);
                let changes = json!({"updateNodes": [{"nodeId": "it", "changes": {"quorum": 2}}]});
                tool("manage", "edit", json!({"workflowId": workflow, "changes": changes})).await;
                let path = format!("/api/v1/workflows/{workflow}/migrations");
                let past_the_gate = json!({"mapping": {"nodes": {"it": "end"}}});
                let asked = agent.http.post(&path, past_the_gate).await.json();
                text(&asked["confirmationUrl"]).rsplit('/').next().unwrap().into()
            }
            "guards" => {
                let step = Step(format!("Process ID: {}", self.get("run").await));
                let context = agent.context(&step).await;
                let of = &context["metadataRevisions"];
                let guards = json!({
                    "expectedRevision": context["revision"],
                    "expectedContextRevision": of["context"],
                    "expectedTaskIdentityRevision": of["taskIdentity"],
                    "expectedParentRevision": of["parent"],
                    "expectedRemindersRevision": of["reminders"],
                });
                guards.to_string().trim_matches(['{', '}']).into()
            }
            "reminder" => {
                let fields =
                    self.name(r#"{"executionId":"$run","reminderText":"r",$guards}"#).await;
                let added = tool("session", "add-reminder", fields.parse().unwrap()).await;
                self.made.remove("guards");
                text(&added["reminder"]["id"])
            }
            "invite" | "invite_token" => {
                let workflow = json!({"workflowId": self.get("workflow").await});
                let invite = &tool("manage", "create-invite", workflow).await["invite"];
                text(&invite[if name == "invite" { "id" } else { "token" }])
            }
            "guest" => {
                let token = json!({"token": self.get("invite_token").await});
                self.world.people[2].1.call("manage", call("accept-invite", token)).await;
                "member".into()
            }
            "colleagues_invite" => {
                let colleague = &self.world.people[2].1;
                let workflow = json!({"workflowId": colleague.create(definition(&marked)).await});
                let made = colleague.json("manage", call("create-invite", workflow)).await;
                text(&made["invite"]["token"])
            }
            "playbook" => {
                tool("manage", "save-playbook", json!({"name": marked, "content": MARK})).await;
                marked
            }
            "doc" => {
                let file = json!({"path": format!("docs/{marked}.md"), "text": MARK});
                post("/knowledge", json!({"files": [file]})).await;
                marked
            }
            "part" => {
                let file = json!({"path": format!("docs/{marked}.md"), "text": MARK});
                post("/knowledge-parts", json!({"files": [file]})).await
            }
            "proposal" => {
                let skill = format!("---\nname: {marked}\ndescription: d\n---");
                post("/skill-proposals", json!({"text": skill})).await
            }
            "note" => {
                tool("notes", "save", json!({"key": marked, "value": MARK})).await;
                marked
            }
            "artifact" => {
                let page = json!({"name": marked, "content": "<html></html>"});
                text(&tool("artifacts", "upload", page).await["uuid"])
            }
            "webhook" => {
                let url = format!("https://{MARK}.example/hook");
                post("/webhooks", json!({"url": url, "events": ["run.waiting"]})).await
            }
            "token" => post("/tokens", json!({"name": marked})).await,
            "account" => post("/service-accounts", json!({"name": marked})).await,
            "person" => {
                server.joined(browser, &format!("{marked}@home.example"), "member").await;
                text(&agent.http.get(&format!("/api/v1/members/{marked}")).await.json()["id"])
            }
            "grant" => {
                Client::public(server).await.connect(browser, &[]).await;
                text(&agent.http.get("/api/v1/grants").await.json()["items"][0]["id"])
            }
            "channel" => {
                let path = "/api/v1/tenants/home/members/owner/channels/webhook";
                self.world.operator().put(path, json!({"url": "http://127.0.0.1:9/"})).await;
                "webhook".into()
            }
            _ => panic!("there is no ${name}"),
        }
    }
}

fn definition(name: &str) -> Value {
    let mut workflow = workflows::counter();
    workflow["metadata"]["name"] = name.into();
    workflow["variableRegistry"]["spare"] = json!({"type": "number", "description": "Unused"});
    workflow["runtimePolicy"] = json!({"externalVariableWrites": {"count": {}}});
    workflow
}
