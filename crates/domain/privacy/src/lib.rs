//! What anyone but its owner may see of a run.
//!
//! A run's values are stored exact, for the run and its agent. Each page, notice and export that
//! shows them to somebody else takes its text through a [`Redactor`] or a [`Screen`] from here.

mod copies;
mod screen;
mod withheld;

use std::{collections::BTreeSet, sync::Arc};

use clew_briefing::{Item, Kind, Patterns, Source};
use clew_json::Json;
use clew_protocol::{ExecutionId, Problem, Result, TenantId};
use clew_runtime::{Cache, Expiry, Settings, offload};
use clew_store::{KnowledgeFilter, KnowledgePlace, Store};
use serde_json::Value;
use uuid::Uuid;

pub use clew_briefing::Redactor;

use self::withheld::Withheld;

pub use self::screen::Screen;

const CACHED_POLICIES: usize = 256;
/// How much of what runs were sent is searched for secrets that a template may have repeated.
const SEARCHED_BYTES: i64 = 4 * 1024 * 1024;
/// The runs of a list that were sent no more than this are read together.
const SHORT_BYTES: i64 = 64 * 1024;
/// Parsed JSON can take thirty times the room of its text, so more than this is never parsed here.
pub const MAX_PARSED_BYTES: i32 = 1024 * 1024;

#[derive(Clone)]
pub struct Privacy {
    store: Store,
    /// The installation's own.
    secrets: Arc<[String]>,
    /// By the version of the tenant's policy.
    patterns: Cache<(TenantId, Option<i32>), Arc<Patterns>>,
}

impl Privacy {
    pub fn new(settings: &Settings, store: Store) -> Self {
        let lists = [&settings.operator_token, &settings.service_token, &settings.encryption_keys];
        let secrets = lists.into_iter().flatten().flat_map(|list| list.expose().split(','));
        let secrets = secrets.map(|secret| secret.trim().to_owned()).collect();
        Self { store, secrets, patterns: Cache::new(CACHED_POLICIES, Expiry::Never) }
    }

    /// One for each run, in order, that knows that run's secrets.
    pub async fn redactors_of(
        &self,
        tenant: TenantId,
        runs: Vec<ExecutionId>,
    ) -> Result<Vec<Redactor>> {
        let mut redactors = Vec::new();
        if runs.is_empty() {
            return Ok(redactors);
        }
        let patterns = self.patterns(tenant).await?;
        let inputs = self.store.tenant(tenant).await?.short_inputs(&runs, SHORT_BYTES).await?;
        let shared = Arc::clone(&patterns);
        let of_short =
            move |inputs: Vec<_>| knowing(&shared, &inputs, Json::default(), BTreeSet::new());
        let made = offload(move || Vec::from_iter(inputs.into_iter().map(|it| it.map(&of_short))));
        for (run, made) in runs.into_iter().zip(made.await?) {
            let (patterns, sent) = (Arc::clone(&patterns), (&[run][..], i64::MAX));
            redactors.push(match made {
                Some(redactor) => redactor?,
                None => {
                    self.learn(tenant, patterns, sent, Json::default(), BTreeSet::new()).await?
                }
            });
        }
        Ok(redactors)
    }

    /// It also knows the secrets in `values`, and in what these runs were sent before a sequence
    /// number, and so finds them wherever they are repeated.
    pub async fn redactor_for(
        &self,
        tenant: TenantId,
        (runs, before): (&[ExecutionId], i64),
        values: Json,
    ) -> Result<Redactor> {
        let patterns = self.patterns(tenant).await?;
        self.learn(tenant, patterns, (runs, before), values, BTreeSet::new()).await
    }

    /// For a page of the run as it was before a sequence number. `variables` are its present ones.
    pub async fn screen(
        &self,
        tenant: TenantId,
        (run, before): (ExecutionId, i64),
        variables: Value,
    ) -> Result<Screen> {
        let mut withheld = self.withheld(tenant, run, withheld::WORDS).await?;
        if withheld.has_notes_in_variables() {
            withheld = self.withheld(tenant, run, withheld::WORDS_OF_COPIES).await?;
        }
        let (notes, variables) = offload(move || {
            let mut notes = BTreeSet::new();
            screen::gather_notes(&variables, &mut notes);
            (notes, Json::from(variables))
        })
        .await?;
        let patterns = self.patterns(tenant).await?;
        let redactor = self.learn(tenant, patterns, (&[run], before), variables, notes).await?;
        Ok(Screen::new(redactor, withheld))
    }

    /// Going by those of the run's definitions that have any of these words.
    async fn withheld(
        &self,
        tenant: TenantId,
        run: ExecutionId,
        words: &[&str],
    ) -> Result<Withheld> {
        let mut transaction = self.store.tenant(tenant).await?;
        let definitions =
            transaction.definitions_behind(run, words, withheld::MAX_VERSIONS).await?;
        drop(transaction);
        offload(move || Withheld::in_versions(&definitions)).await
    }

    async fn learn(
        &self,
        tenant: TenantId,
        patterns: Arc<Patterns>,
        (runs, before): (&[ExecutionId], i64),
        values: Json,
        known: BTreeSet<String>,
    ) -> Result<Redactor> {
        let inputs = self
            .store
            .tenant(tenant)
            .await?
            .inputs_of(runs, before, MAX_PARSED_BYTES, SEARCHED_BYTES)
            .await?;
        offload(move || knowing(&patterns, &inputs, values, known)).await?
    }

    /// Under today's policy, so that a pattern which is added covers the past too.
    async fn patterns(&self, id: TenantId) -> Result<Arc<Patterns>> {
        let kind = Kind::Policy.to_string();
        let filter =
            KnowledgeFilter { kind: Some(&kind), with_files: true, ..KnowledgeFilter::default() };
        let mut tenant = self.store.tenant(id).await?;
        let policy = tenant.knowledge(KnowledgePlace::default(), filter, 1, i64::MAX).await?.pop();
        drop(tenant);
        let key = (id, policy.as_ref().map(|row| row.version));
        if let Some(patterns) = self.patterns.get(&key) {
            return Ok(patterns);
        }
        let secrets = Arc::clone(&self.secrets);
        let patterns = offload(move || {
            let item = policy.and_then(|row| {
                let (name, path, text) = (row.name, row.path, row.content?.into());
                let files = Default::default();
                Item::read(&Source { kind: Kind::Policy, name, path, text, files }).ok()
            });
            let policy = item.as_ref().and_then(Item::policy);
            Arc::new(Patterns::new(&secrets, policy.map_or(&[], |it| it.secret_patterns())))
        })
        .await?;
        self.patterns.insert(key, Arc::clone(&patterns));
        Ok(patterns)
    }
}

fn knowing(
    patterns: &Patterns,
    inputs: &[Vec<u8>],
    values: Json,
    mut known: BTreeSet<String>,
) -> Result<Redactor> {
    let sent = inputs.iter().filter_map(|json| serde_json::from_slice(json).ok());
    sent.chain([values]).for_each(|it| patterns.gather(it.node(), &mut known));
    let patterns = patterns.knowing(&known).map_err(Problem::internal)?;
    // Under a key that is never kept, so that no reader can test a guess against a marker.
    Ok(Redactor::new(Arc::new(patterns), &Uuid::new_v4().to_string()))
}
