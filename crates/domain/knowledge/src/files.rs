//! From the files that were sent to the items that they hold, and what is left out of those.

use std::collections::BTreeSet;

use clew_briefing::{
    Fault, Item, Kind, Shelf, Source,
    knowledge::{Folder, LeftOut, Sorted, Stake},
};
use clew_protocol::{Problem, Result, TextFile, excerpt, to_store};
use clew_store::{KnowledgeHead, NewKnowledge};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

use crate::Shelving;

const MAX_REASON_CHARS: usize = 300;

pub(crate) type Items = Vec<(Kind, NewKnowledge)>;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct LeftOutFile {
    /// That of a folder ends in `/`.
    pub path: String,
    pub reason: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Upload {
    pub(crate) files: Vec<TextFile>,
    pub(crate) unreadable: Vec<LeftOutFile>,
}

impl From<Vec<TextFile>> for Upload {
    fn from(files: Vec<TextFile>) -> Self {
        Self { files, unreadable: Vec::new() }
    }
}

pub(crate) struct Read {
    pub(crate) items: Items,
    pub(crate) left_out: Vec<LeftOut>,
    pub(crate) warnings: Vec<String>,
}

impl Upload {
    pub(crate) fn read(
        mut self,
        sort: impl FnOnce(Folder) -> Sorted,
        shelving: &Shelving,
        shelf: &Shelf,
    ) -> Result<Read> {
        self.screen(shelf.policy());
        let unread = self.unreadable.into_iter();
        let unread = unread.map(|it| (it.path, excerpt(&it.reason, MAX_REASON_CHARS).into_owned()));
        let Sorted { sources, mut left_out, warnings, .. } =
            sort(Folder { files: self.files, unread: unread.collect() });
        let (mut items, mut warnings) =
            (Vec::new(), warnings.iter().map(Fault::to_string).collect::<Vec<_>>());
        for source in sources {
            let fits = |item| match misfit(&source, &item, shelving) {
                Some(why) => Err(Fault::at(&source.path, why)),
                None => Ok(item),
            };
            match Item::check(&source).and_then(fits) {
                Err(fault) => {
                    left_out.push(LeftOut { fault, stake: Stake::Item(source.kind, source.name) })
                }
                Ok(item) => {
                    warnings.extend(
                        item.warnings.iter().map(|it| Fault::at(&source.path, it).to_string()),
                    );
                    items.push((source.kind, row(source, item)?));
                }
            }
        }
        Ok(Read { items, left_out, warnings })
    }
}

/// The one item in these files, of which the main one is first.
pub(crate) fn read_item(files: Vec<TextFile>, shelving: &Shelving, shelf: &Shelf) -> Result<Read> {
    Upload::from(files).read(Folder::sort_as_one, shelving, shelf)?.whole()
}

impl Read {
    /// Refuses it, with every fault of every file, if anything is left out.
    pub(crate) fn whole(self) -> Result<Self> {
        if self.left_out.is_empty() {
            return Ok(self);
        }
        let faults = self.left_out.iter().map(|it| it.fault.to_string()).collect::<Vec<_>>();
        Err(Problem::invalid("Some files are not valid. Nothing was changed.").with_details(faults))
    }

    /// Tells whether a stored item may be one that is left out. Where a file's path does not show
    /// which that is, any of its kind may be.
    pub(crate) fn at_stake(&self, heads: &[KnowledgeHead]) -> impl Fn(Kind, &str) -> bool + use<> {
        let live = heads.iter().filter(|head| head.is_live);
        let mut missing: BTreeSet<_> =
            live.filter_map(|head| Some((Kind::parse(&head.kind)?, &head.name))).collect();
        for (kind, new) in &self.items {
            missing.remove(&(*kind, &new.name));
        }
        let (mut items, mut kinds, mut is_any) = (BTreeSet::new(), BTreeSet::new(), false);
        for LeftOut { stake, .. } in &self.left_out {
            match stake {
                Stake::Nothing => {}
                Stake::Likely(kind, name) if !missing.contains(&(*kind, name)) => {
                    kinds.insert(*kind);
                }
                Stake::Item(kind, name) | Stake::Likely(kind, name) => {
                    items.insert((*kind, name.clone()));
                }
                Stake::Namesake(_) => {
                    kinds.insert(Kind::Skill);
                }
                Stake::Anything => is_any = true,
            }
        }
        move |kind, name| {
            is_any || kinds.contains(&kind) || items.contains(&(kind, name.to_owned()))
        }
    }
}

fn misfit(source: &Source, item: &Item, shelving: &Shelving) -> Option<String> {
    let Shelving { project, personal } = shelving;
    match (source.kind, item.policy()) {
        (_, Some(policy)) if *personal => policy
            .key_past_a_person()
            .map(|key| format!("a person sets only `language`, not `{key}`")),
        (_, Some(policy)) if project.is_some() => policy
            .key_past_a_project()
            .map(|key| format!("`{key}` is set for the whole organization, not for a project")),
        (Kind::Role | Kind::Prompt | Kind::Context, _) if *personal => {
            Some("personal knowledge is skills, standards and documents".into())
        }
        _ => {
            (*personal && item.is_required).then(|| "a personal standard is never required".into())
        }
    }
}

/// Its version is set once the last one is known.
fn row(source: Source, item: Item) -> Result<NewKnowledge> {
    let path = source.stored_path();
    let Source { kind, name, text, files, .. } = source;
    let file_names = json!(files.keys().collect::<Vec<_>>()).to_string().into_bytes();
    let files = to_store(&files)?;
    let digest = Sha256::new().chain_update(json!([path, text]).to_string()).chain_update(&files);
    Ok(NewKnowledge {
        kind: kind.to_string(),
        version: 1,
        title: item.title,
        is_required: item.is_required,
        digest: digest.finalize().to_vec(),
        content: text,
        name,
        path,
        file_names,
        files,
    })
}
