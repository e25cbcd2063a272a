//! The texts that tell agents how to work with Clew: a tenant's, else the operator's, else ours.

mod keys;

use std::{
    fs,
    path::Path,
    sync::{Arc, LazyLock},
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use clew_protocol::{Audience, Problem, Result, TenantId};
use clew_runtime::{Cache, Expiry};
use clew_store::{Store, TenantTx};

use self::keys::Overrides;
pub use self::keys::{Prompt, Reach};

static REMINDER: LazyLock<Arc<str>> =
    LazyLock::new(|| include_str!("../../prompts/reminder.md").trim().into());

/// How long a process goes on with a tenant's reminders before it reads them again.
const FRESH_FOR: Duration = Duration::from_secs(5);
const FORGOTTEN_AFTER: Duration = Duration::from_secs(30 * 60);

#[derive(Clone)]
pub struct Prompts {
    store: Store,
    installation: Arc<Overrides>,
    pub(crate) blocks: Arc<clew_briefing::Overrides>,
    /// For a tenant that has overridden none of its blocks.
    system: Arc<str>,
    reminders: Cache<TenantId, (Arc<Overrides>, Instant)>,
}

impl Prompts {
    /// In `folder`, the operator's file `KEY.md` sets that key or block for the whole installation.
    pub(crate) fn open(store: Store, folder: Option<&Path>) -> anyhow::Result<Self> {
        let installation = folder.map(read_folder).transpose().context("CLEW_PROMPTS_DIR")?;
        let (installation, blocks) = installation.unwrap_or_default();
        let system = blocks.instructions(clew_briefing::Extent::Essential);
        let reminders = Cache::new(usize::MAX, Expiry::AfterUse(FORGOTTEN_AFTER));
        let (installation, blocks) = (Arc::new(installation), Arc::new(blocks));
        Ok(Self { store, installation, blocks, system: system.into(), reminders })
    }

    /// The operator's overrides of blocks.
    pub fn operator(&self) -> &Arc<clew_briefing::Overrides> {
        &self.blocks
    }

    /// A step waits for the database only if this process knows nothing of its tenant. Otherwise
    /// it goes on with what is known, and any reading is done beside it.
    pub async fn reminder(&self, tenant: TenantId, audience: &Audience) -> Result<Arc<str>> {
        let own = match self.reminders.get(&tenant) {
            None => Box::pin(self.clone().reload(tenant)).await?,
            Some((own, read_at)) if read_at.elapsed() < FRESH_FOR => own,
            Some((own, _)) => {
                self.reminders.insert(tenant, (Arc::clone(&own), Instant::now()));
                tokio::spawn(self.clone().reload(tenant));
                own
            }
        };
        Ok(Arc::clone(self.set(&own, Prompt::Reminder, audience).unwrap_or(&REMINDER)))
    }

    /// For a call that may come after a long silence. The caller must hold no transaction.
    pub async fn freshen(&self, tenant: TenantId) -> Result<()> {
        match self.reminders.get(&tenant) {
            Some((_, read_at)) if read_at.elapsed() < FRESH_FOR => Ok(()),
            _ => Box::pin(self.clone().reload(tenant)).await.map(drop),
        }
    }

    pub fn forget(&self, tenant: TenantId) {
        self.reminders.remove(&tenant);
    }

    /// What a tenant that has not set this key has for it.
    pub fn inherited(&self, key: &str) -> Option<&str> {
        let ours = || match Prompt::of_key(key)? {
            (Prompt::System, Reach::Everyone) => Some(&self.system),
            (Prompt::Reminder, Reach::Everyone) => Some(&*REMINDER),
            _ => None,
        };
        self.installation.0.get(key).or_else(ours).map(|text| &**text)
    }

    pub(crate) fn set<'a>(
        &'a self,
        own: &'a Overrides,
        prompt: Prompt,
        audience: &Audience,
    ) -> Option<&'a Arc<str>> {
        own.find(prompt, audience).or_else(|| self.installation.find(prompt, audience))
    }

    async fn reload(self, tenant: TenantId) -> Result<Arc<Overrides>> {
        let own = Arc::new(read(&mut self.store.tenant(tenant).await?, Prompt::Reminder).await?);
        self.reminders.insert(tenant, (Arc::clone(&own), Instant::now()));
        Ok(own)
    }
}

pub(crate) async fn read(tenant: &mut TenantTx, prompt: Prompt) -> Result<Overrides> {
    let stored = tenant.settings_ending_with(prompt.name()).await?.into_iter();
    let texts = stored.map(|(key, json)| serde_json::from_str(&json).map(|text| (key, text)));
    texts.collect::<Result<_, _>>().map(Overrides).map_err(Problem::internal)
}

fn read_folder(folder: &Path) -> anyhow::Result<(Overrides, clew_briefing::Overrides)> {
    let (mut overrides, mut blocks) = (Overrides::default(), clew_briefing::Overrides::default());
    let unreadable = |path: &Path| format!("cannot read {}", path.display());
    for entry in fs::read_dir(folder).with_context(|| unreadable(folder))? {
        let path = entry.with_context(|| unreadable(folder))?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let Some(key) = name.strip_suffix(".md") else { continue };
        if !key.starts_with("mcp.") {
            let bytes = fs::read(&path).with_context(|| unreadable(&path))?;
            if let Err(fault) = blocks.add(key, &bytes) {
                tracing::warn!(%fault, "a file in CLEW_PROMPTS_DIR is passed over");
            }
            continue;
        }
        ensure!(
            Prompt::of_key(key).is_some(),
            "{name} is named for no prompt. Name it like mcp.agent.claude.systemPrompt.md."
        );
        let text = fs::read_to_string(&path).with_context(|| unreadable(&path))?;
        let text = text.trim_start_matches('\u{feff}').trim_end().replace("\r\n", "\n");
        overrides.0.insert(key.into(), text.into());
    }
    Ok((overrides, blocks))
}
