//! What an engine has to work with. Its use cases are its methods, in the other files.

use std::{sync::Arc, time::Duration};

use clew_delivery::Courier;
use clew_knowledge::Knowledge;
use clew_library::Library;
use clew_privacy::Privacy;
use clew_protocol::{Code, RunAccess};
use clew_redis::{Herald, Redis};
use clew_runtime::Settings;
use clew_store::{AuditKind, Occurrence, Store};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    branches::Schedule,
    caches::{Polls, RunCache, StartCache},
    note_writers::NoteWriters,
    quota::LiveRunQuota,
    receipt::Dictionaries,
};

pub struct Engine {
    pub(crate) store: Store,
    pub(crate) library: Library,
    pub(crate) knowledge: Knowledge,
    pub(crate) courier: Courier,
    pub(crate) privacy: Privacy,
    pub(crate) redis: Redis,
    pub(crate) herald: Herald,
    pub(crate) public_url: String,
    pub(crate) lease: Duration,
    /// The timers, and the turns that hold an attempt's lock.
    pub(crate) tasks: TaskTracker,
    pub(crate) stopping: CancellationToken,
    pub(crate) runs: RunCache,
    pub(crate) starts: StartCache,
    pub(crate) dictionaries: Dictionaries,
    pub(crate) quota: LiveRunQuota,
    pub(crate) polls: Polls,
    pub(crate) note_writers: NoteWriters,
    pub(crate) fan_outs: Schedule,
}

impl Engine {
    pub fn open(
        settings: &Settings,
        store: Store,
        library: Library,
        knowledge: Knowledge,
        courier: Courier,
    ) -> anyhow::Result<Arc<Self>> {
        let redis = Redis::open(settings)?;
        Ok(Arc::new(Self {
            privacy: Privacy::new(settings, store.clone()),
            herald: redis.herald(),
            redis,
            store,
            library,
            knowledge,
            courier,
            lease: settings.lease,
            tasks: TaskTracker::new(),
            public_url: settings.public_url()?.to_string(),
            runs: RunCache::new(),
            starts: StartCache::new(),
            dictionaries: Dictionaries::new(),
            quota: LiveRunQuota::new(),
            polls: Polls::new(),
            note_writers: NoteWriters::new(),
            fan_outs: Schedule::new(),
            stopping: CancellationToken::new(),
        }))
    }

    /// Waits for the turns that hold an attempt's lock, whose callers may have gone. Cutting one off
    /// would leave its outcome unknown.
    pub async fn drain(&self) {
        self.stopping.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }

    /// Records what a gateway cannot tell from the answer.
    pub(crate) fn tally(&self, access: RunAccess, kind: AuditKind, refusal: Option<Code>) {
        let subject = Some(access.run.uuid());
        self.store.tally(access.by, Occurrence { kind, call: None, subject, refusal });
    }
}
