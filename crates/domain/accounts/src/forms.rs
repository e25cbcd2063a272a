//! Remembering the forms that a person has sent, so that none acts twice.

use std::time::Duration;

use clew_identity::{Permit, action::KeepAccount};
use clew_protocol::Result;
use clew_store::SentFormRow;
use tokio::time::{Instant, sleep};

use crate::{Accounts, sign_in::SIGN_IN_LIFETIME};

/// How long a repeat waits to learn how the first has ended.
const PATIENCE: Duration = Duration::from_secs(15);
const POLL_PERIOD: Duration = Duration::from_millis(100);

/// A form with all that was typed into it, as one browser has sent it.
#[derive(Clone, Copy)]
pub struct SentForm {
    pub by: Permit<KeepAccount>,
    pub hash: [u8; 32],
}

impl Accounts {
    /// What became of it before. With `None` the caller acts on it, and then finishes or forgets it.
    pub async fn take_form(&self, form: &SentForm) -> Result<Option<SentFormRow>> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let mut tenant = self.store.tenant(form.by.actor().tenant).await?;
            let is_new = tenant.insert_sent_form(&form.hash, SIGN_IN_LIFETIME).await?;
            let earlier = match is_new {
                true => None,
                false => Some(tenant.sent_form(&form.hash).await?.unwrap_or_default()),
            };
            tenant.commit().await?;
            if earlier.as_ref().is_none_or(|it| it.is_done || Instant::now() > deadline) {
                return Ok(earlier);
            }
            sleep(POLL_PERIOD).await;
        }
    }

    pub async fn finish_form(&self, form: &SentForm, led_to: Option<&str>) -> Result<()> {
        let mut tenant = self.store.tenant(form.by.actor().tenant).await?;
        tenant.finish_sent_form(&form.hash, led_to).await?;
        Ok(tenant.commit().await?)
    }

    /// For one that has changed nothing, and so may be sent again.
    pub async fn forget_form(&self, form: &SentForm) -> Result<()> {
        let mut tenant = self.store.tenant(form.by.actor().tenant).await?;
        tenant.delete_sent_form(&form.hash).await?;
        Ok(tenant.commit().await?)
    }
}
