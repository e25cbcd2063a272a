//! Which dictionary a step's receipt is compressed against: that of its knowledge, or else of its node.
//!
//! A dictionary outlasts the run that it was made for, so it has no text that the run has brought.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
    time::Duration,
};

use clew_briefing::{common_section, is_common_block};
use clew_protocol::{
    Ask, Content, Manifest, Problem, Result, RunAccess, TenantId, Trailer, UserId, to_store,
};
use clew_runtime::{Cache, Expiry};
use clew_store::{Committed, Dictionary, RunWrite};
use clew_workflow::RunState;

use super::Provenance;

const CACHE_BYTES: usize = 96 * 1024 * 1024;
const ENTRY_OVERHEAD_BYTES: usize = 256;
/// A commit takes none that is from before yesterday.
const USED_FOR: Duration = Duration::from_secs(24 * 60 * 60);

/// Knowledge may be personal, so members share none. Two subjects with one hash would only compress
/// less well.
type Key = (TenantId, UserId, u64);

/// Those that this engine has lately stored.
#[derive(Clone)]
pub(crate) struct Dictionaries(Cache<Key, Arc<Dictionary>>);

/// A dictionary that a write uses.
pub(crate) struct Borrowed {
    key: Key,
    pub(crate) dictionary: Arc<Dictionary>,
    is_new: bool,
}

impl Dictionaries {
    pub(crate) fn new() -> Self {
        Self(Cache::new(CACHE_BYTES, Expiry::AfterWrite(USED_FOR)))
    }

    /// `None` unless the step is a task. A new one is added to `write`.
    pub(crate) fn borrow(
        &self,
        (access, write): (RunAccess, &mut RunWrite),
        state: &RunState,
        content: &Content,
        provenance: Option<&Provenance>,
    ) -> Result<Option<Borrowed>> {
        let Ask::Answer { schema, .. } = &content.ask else { return Ok(None) };
        let subject = provenance.and_then(|it| it.knowledge_key).unwrap_or_else(|| node_key(state));
        let key = (access.tenant(), access.owner, subject);
        if let Some(dictionary) = self.0.get(&key) {
            return Ok(Some(Borrowed { key, dictionary, is_new: false }));
        }

        let (directive, criteria) = state.literal_task().unwrap_or_default();
        let Trailer { reminder, teleports, outline, .. } = content.trailer.clone();
        let mut text = to_store(&Content {
            ask: Ask::Answer { directive, criteria, schema: schema.clone(), refused: None },
            sections: content.sections.iter().filter_map(common_section).collect(),
            trailer: Trailer { reminder, teleports, outline, ..Trailer::default() },
            ..Content::default()
        })?;
        if let Some(provenance) = provenance {
            text.extend(to_store(&common_part(provenance))?);
        }
        let (dictionary, frame) = Dictionary::new(text).map_err(Problem::internal)?;
        write.bring_dictionary(frame);
        Ok(Some(Borrowed { key, dictionary: Arc::new(dictionary), is_new: true }))
    }

    pub(crate) fn give_back(
        &self,
        Borrowed { key, dictionary, is_new }: Borrowed,
        write: Committed,
    ) {
        match (write, is_new) {
            (Committed::Won, true) => {
                let weight = dictionary.bytes() + ENTRY_OVERHEAD_BYTES;
                self.0.insert_weighing(key, dictionary, weight);
            }
            // It may have lost because the database no longer has the dictionary.
            (Committed::Lost, false) => drop(self.0.remove(&key)),
            _ => {}
        }
    }
}

fn node_key(state: &RunState) -> u64 {
    let mut hasher = DefaultHasher::new();
    (state.current_version(), state.node_id()).hash(&mut hasher);
    hasher.finish()
}

fn common_part(Provenance { advice, manifest, .. }: &Provenance) -> Provenance {
    let blocks = manifest.iter().flat_map(|it| &it.blocks).filter(|it| is_common_block(it));
    let manifest = Manifest { blocks: blocks.cloned().collect(), ..Manifest::default() };
    Provenance { advice: advice.clone(), manifest: Some(manifest), ..Provenance::default() }
}
