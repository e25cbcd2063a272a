//! Reading stored knowledge as it was written, and the blocks as they stand.

use std::collections::BTreeMap;

use clew_briefing::{Kind, Texts, built_in, built_in_ids};
use clew_identity::{Permit, action::ReadKnowledge};
use clew_protocol::{Problem, Result, TextFile, Timestamp, UserId};
use clew_store::{KnowledgeFilter, KnowledgeRow};
use clew_workflow::guidance::BLOCKS;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Knowledge, Shelving, sync::not_found};

const PAGE_BYTES: i64 = 4 << 20;
const MAX_VERSIONS: u32 = 100;

#[derive(Debug)]
pub struct ListKnowledge {
    pub kind: Option<Kind>,
    pub after: Option<(String, String)>,
    pub limit: u32,
    pub with_files: bool,
}

/// One version of an item.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct KnowledgeItem {
    pub kind: Kind,
    pub name: String,
    pub version: i32,
    pub title: String,
    pub required: bool,
    /// False once it has been replaced or removed.
    pub current: bool,
    pub bytes: i32,
    pub author_id: UserId,
    pub created_at: Timestamp,
    /// By their paths in the folder, the main one first. Empty unless they were asked for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<TextFile>,
}

/// A block of text, before any workflow has its say.
#[derive(Debug, Serialize, ToSchema)]
pub struct PromptBlock {
    pub id: &'static str,
    /// What Clew ships. It is empty for a block that has only data.
    pub default: &'static str,
    pub text: String,
    pub disabled: bool,
    /// The level that replaced it or switched it off, or else `built-in`.
    pub source: &'static str,
}

impl Knowledge {
    /// The current items by kind and name, and whether more may follow.
    pub async fn list_knowledge(
        &self,
        by: &Permit<ReadKnowledge>,
        shelving: &Shelving,
        ListKnowledge { kind, after, limit, with_files }: ListKnowledge,
    ) -> Result<(Vec<KnowledgeItem>, bool)> {
        let kind = kind.map(|kind| kind.to_string());
        let after =
            after.as_ref().filter(|(kind, name)| !kind.contains('\0') && !name.contains('\0'));
        let after = after.map(|(kind, name)| (kind.as_str(), name.as_str()));
        let filter =
            KnowledgeFilter { kind: kind.as_deref(), after, with_files, ..Default::default() };
        let mut items = self.items(by, shelving, filter, limit + 1).await?;
        let is_full =
            with_files && items.iter().map(|it| i64::from(it.bytes)).sum::<i64>() >= PAGE_BYTES;
        let has_more = is_full || items.len() > limit as usize;
        items.truncate(limit as usize);
        Ok((items, has_more))
    }

    /// With its files. Without a version, the current one.
    pub async fn knowledge_item(
        &self,
        by: &Permit<ReadKnowledge>,
        shelving: &Shelving,
        (kind, name): (Kind, &str),
        version: Option<i32>,
    ) -> Result<KnowledgeItem> {
        let filter = KnowledgeFilter { version, with_files: true, ..Default::default() };
        let found = self.versions(by, shelving, (kind, name), filter, 1).await?.pop();
        found.filter(|item| item.current || version.is_some()).ok_or_else(|| not_found(kind, name))
    }

    /// The last hundred, newest first.
    pub async fn knowledge_versions(
        &self,
        by: &Permit<ReadKnowledge>,
        shelving: &Shelving,
        item: (Kind, &str),
    ) -> Result<Vec<KnowledgeItem>> {
        self.versions(by, shelving, item, KnowledgeFilter::default(), MAX_VERSIONS).await
    }

    pub async fn projects(&self, by: &Permit<ReadKnowledge>) -> Result<Vec<String>> {
        Ok(self.store.tenant(by.actor().tenant).await?.projects().await?)
    }

    pub async fn prompt_blocks(
        &self,
        by: &Permit<ReadKnowledge>,
        project: Option<&str>,
    ) -> Result<Vec<PromptBlock>> {
        let (_, shelf) = self.current_shelf(by.actor()).await?;
        let view = Some(shelf.view(by.actor().user, project));
        let texts = Texts { node: None, workflow: None, view, operator: self.prompts.operator() };
        let block = |id| {
            let resolved = texts.resolve(id);
            let (text, disabled, source) = (resolved.text, resolved.is_off, resolved.source);
            PromptBlock { id, default: built_in(id), text, disabled, source }
        };
        Ok(BLOCKS
            .into_iter()
            .chain(built_in_ids().filter(|id| id.contains('.')))
            .map(block)
            .collect())
    }

    async fn versions(
        &self,
        by: &Permit<ReadKnowledge>,
        shelving: &Shelving,
        (kind, name): (Kind, &str),
        filter: KnowledgeFilter<'_>,
        limit: u32,
    ) -> Result<Vec<KnowledgeItem>> {
        let kind_name = kind.to_string();
        let filter = KnowledgeFilter { kind: Some(&kind_name), name: Some(name), ..filter };
        let items = match clew_briefing::is_safe_path(name) {
            true => self.items(by, shelving, filter, limit).await?,
            false => Vec::new(),
        };
        if items.is_empty() { Err(not_found(kind, name)) } else { Ok(items) }
    }

    async fn items(
        &self,
        by: &Permit<ReadKnowledge>,
        shelving: &Shelving,
        filter: KnowledgeFilter<'_>,
        limit: u32,
    ) -> Result<Vec<KnowledgeItem>> {
        let (place, mut tenant) =
            (shelving.place(by.actor())?, self.store.tenant(by.actor().tenant).await?);
        tenant.knowledge(place, filter, limit, PAGE_BYTES).await?.into_iter().map(item).collect()
    }
}

pub(crate) fn item(row: KnowledgeRow) -> Result<KnowledgeItem> {
    let others = row.files.as_deref().map(serde_json::from_slice::<BTreeMap<String, String>>);
    let others = others.transpose().map_err(Problem::internal)?.into_iter().flatten();
    let others =
        others.map(|(path, text)| TextFile { path: format!("skills/{}/{path}", row.name), text });
    let main = row.content.map(|text| TextFile { path: row.path, text: text.into() });
    Ok(KnowledgeItem {
        files: main.into_iter().chain(others).collect(),
        kind: Kind::parse(&row.kind)
            .ok_or_else(|| Problem::internal("an item is of no known kind"))?,
        name: row.name,
        version: row.version,
        title: row.title.into(),
        required: row.is_required,
        current: row.is_live,
        bytes: row.bytes,
        author_id: row.author,
        created_at: row.created_at,
    })
}
