//! What a login through the browser keeps, to get each next access token.

use anyhow::Result;
use clew_protocol::Timestamp;
use clew_rest::{Client, Refusal};
use reqwest::Method;
use serde::{Deserialize, Serialize};

/// A token with less than this left is renewed, so that it lasts through a command.
const MARGIN_SECONDS: i64 = 60;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Grant {
    client_id: String,
    token_endpoint: String,
    revocation_endpoint: String,
    refresh_token: String,
    /// Of the access token, in seconds since 1970.
    expires_at: i64,
}

#[derive(Deserialize)]
struct Tokens {
    access_token: String,
    refresh_token: String,
    expires_in: u32,
}

impl Grant {
    pub(crate) fn new(
        client_id: String,
        token_endpoint: String,
        revocation_endpoint: String,
    ) -> Self {
        let (refresh_token, expires_at) = (String::new(), 0);
        Self { client_id, token_endpoint, revocation_endpoint, refresh_token, expires_at }
    }

    /// Trades a code or a refresh token for a login.
    pub(crate) async fn obtain(&self, client: &Client, form: &[(&str, &str)]) -> Result<Login> {
        let form = [form, &[("client_id", self.client_id.as_str())]].concat();
        let request = client.outside_api(Method::POST, &self.token_endpoint).form(&form);
        let Tokens { access_token, refresh_token, expires_in } = match client.json(request).await {
            Err(error)
                if matches!(error.downcast_ref(), Some(Refusal { status: 400 | 401, .. })) =>
            {
                return Err(Refusal::signed_out("The login has ended, or was revoked.").into());
            }
            tokens => tokens?,
        };
        let grant =
            Self { refresh_token, expires_at: now() + i64::from(expires_in), ..self.clone() };
        Ok(Login { server: client.server().to_string(), token: access_token, grant: Some(grant) })
    }

    /// `None` while the access token is good.
    pub(super) async fn renew(&self, client: &Client) -> Result<Option<Login>> {
        if now() + MARGIN_SECONDS < self.expires_at {
            return Ok(None);
        }
        let form = [("grant_type", "refresh_token"), ("refresh_token", &self.refresh_token)];
        self.obtain(client, &form).await.map(Some)
    }

    pub(crate) async fn revoke(&self, client: &Client) -> Result<()> {
        let form = [("token", &self.refresh_token), ("client_id", &self.client_id)];
        let request = client.outside_api(Method::POST, &self.revocation_endpoint).form(&form);
        client.send(request).await.map(drop)
    }
}

fn now() -> i64 {
    Timestamp::now().epoch_millis() / 1000
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Login {
    pub(crate) server: String,
    pub(crate) token: String,
    /// An API token has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) grant: Option<Grant>,
}
