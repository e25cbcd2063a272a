//! What a worker has to work with.

use std::time::Duration;

use clew_audit::Audit;
use clew_delivery::Courier;
use clew_privacy::Privacy;
use clew_runtime::Settings;
use clew_store::Store;

use crate::backoff::Backoff;

#[derive(Clone)]
pub struct Worker {
    pub(crate) store: Store,
    pub(crate) courier: Courier,
    pub(crate) audit: Audit,
    pub(crate) privacy: Privacy,
    pub(crate) public_url: std::sync::Arc<str>,
    pub(crate) seal_period: Duration,
    pub(crate) lease: Duration,
    pub(crate) backoff: Backoff,
}

impl Worker {
    pub fn open(settings: &Settings, store: Store, courier: Courier) -> anyhow::Result<Self> {
        Ok(Self {
            courier,
            audit: Audit::open(settings, store.clone())?,
            privacy: Privacy::new(settings, store.clone()),
            public_url: settings.public_url()?.to_string().into(),
            seal_period: settings.audit_seal_period,
            lease: settings.lease,
            backoff: Backoff::new(&settings.webhook_retries),
            store,
        })
    }
}
