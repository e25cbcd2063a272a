//! Deliveries as each provider's documents describe them.

use std::time::{SystemTime, UNIX_EPOCH};

use base64::{Engine, prelude::BASE64_STANDARD};
use hmac::{Hmac, KeyInit, Mac};
use reqwest::RequestBuilder;
use sha2::Sha256;
use uuid::Uuid;

use super::agent::client;

/// Good for every provider.
pub const SECRET: &str = "whsec_dGhlIHRlc3RzIG9mIHRyaWdnZXJzIHNpZ24gd2l0aCB0aGlz";

#[derive(Clone)]
pub struct Delivery {
    pub provider: &'static str,
    pub secret: String,
    pub id: String,
    /// For GitHub's header.
    pub kind: &'static str,
    /// In seconds.
    pub sent_at: u64,
    pub body: String,
}

pub fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs()
}

impl Delivery {
    pub fn new(provider: &'static str, body: impl ToString) -> Self {
        let (secret, id) = (SECRET.into(), Uuid::new_v4().to_string());
        Self { provider, secret, id, kind: "issues", sent_at: now(), body: body.to_string() }
    }

    pub fn headers(&self) -> Vec<(&'static str, String)> {
        let Self { secret, id, sent_at, body, .. } = self.clone();
        let mac = |key: &[u8], preamble: &str| {
            let mac = Hmac::<Sha256>::new_from_slice(key).unwrap().chain_update(preamble);
            mac.chain_update(&body).finalize().into_bytes()
        };
        let hex = |preamble: &str| -> String {
            mac(secret.as_bytes(), preamble).iter().map(|byte| format!("{byte:02x}")).collect()
        };
        match self.provider {
            "github" => vec![
                ("X-Hub-Signature-256", format!("sha256={}", hex(""))),
                ("X-GitHub-Event", self.kind.into()),
                ("X-GitHub-Delivery", id),
            ],
            "gitlab" => vec![("X-Gitlab-Token", secret), ("Idempotency-Key", id)],
            "slack" => vec![
                ("X-Slack-Signature", format!("v0={}", hex(&format!("v0:{sent_at}:")))),
                ("X-Slack-Request-Timestamp", sent_at.to_string()),
            ],
            "linear" => vec![("Linear-Signature", hex("")), ("Linear-Delivery", id)],
            "jira" => vec![
                ("X-Hub-Signature", format!("sha256={}", hex(""))),
                ("X-Atlassian-Webhook-Identifier", id),
            ],
            _ => {
                let key = BASE64_STANDARD.decode(secret.trim_start_matches("whsec_")).unwrap();
                let signature = BASE64_STANDARD.encode(mac(&key, &format!("{id}.{sent_at}.")));
                vec![
                    ("webhook-signature", format!("v1,{signature}")),
                    ("webhook-timestamp", sent_at.to_string()),
                    ("webhook-id", id),
                ]
            }
        }
    }

    pub fn to(&self, url: &str) -> RequestBuilder {
        self.by(&client().build().unwrap(), url)
    }

    pub fn by(&self, client: &reqwest::Client, url: &str) -> RequestBuilder {
        let form = "application/x-www-form-urlencoded";
        let kind = if self.body.starts_with('{') { "application/json" } else { form };
        let request = client.post(url).header("Content-Type", kind).body(self.body.clone());
        self.headers().into_iter().fold(request, |request, (name, it)| request.header(name, it))
    }
}
