//! What signing in needs from outside: documents from other servers, mail to a person, and a safe
//! place for a provider's secret.

use std::time::Duration;

use clew_protocol::{Result, TenantId};
use clew_runtime::Sensitive;
use clew_store::Sealed;
use hyper::{Request, Response};
use tokio::time::Instant;

use crate::{
    Courier, SendError,
    channel::NO_RELAY,
    error::{MISCONFIGURED, REJECTED},
    outbound::TIME_LIMIT,
};

/// A person or a client is waiting.
const FETCH_TIME_LIMIT: Duration = Duration::from_secs(5);

impl Courier {
    /// One request, under the same address guard and limits as a delivery.
    pub async fn fetch(&self, request: Request<Vec<u8>>) -> Result<Response<Vec<u8>>, SendError> {
        let url = self.outbound.check_url(&request.uri().to_string());
        let url = url.map_err(|problem| SendError::new(MISCONFIGURED, problem.message))?;
        let deadline = Instant::now() + FETCH_TIME_LIMIT;
        let answer = self.outbound.send(&url, request.map(Into::into), |_| true, deadline).await?;
        let (head, body) = answer.into_parts();
        let cut_off = || SendError::new(REJECTED, "The answer is over 64 KiB, or too slow.");
        Ok(Response::from_parts(head, body.ok_or_else(cut_off)?.into()))
    }

    pub fn can_mail(&self) -> bool {
        self.mailer.is_some()
    }

    pub async fn mail(&self, to: &str, subject: &str, text: String) -> Result<(), SendError> {
        let mailer = self.mailer.as_ref().ok_or_else(|| SendError::new(MISCONFIGURED, NO_RELAY))?;
        mailer.send_plain(&self.outbound, to, subject, text, Instant::now() + TIME_LIMIT).await
    }

    pub fn seal(&self, tenant: TenantId, name: &str, secret: &Sensitive) -> Result<Sealed> {
        self.keyring.seal(tenant, name.into(), secret)
    }

    pub fn unseal(&self, tenant: TenantId, sealed: &Sealed) -> Result<Sensitive, SendError> {
        self.keyring.open(tenant, sealed)
    }
}
