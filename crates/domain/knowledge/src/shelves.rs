//! Each generation of a tenant's knowledge, read once and shared by the runs pinned to it.

use std::{collections::BTreeMap, sync::Arc};

use clew_briefing::{Entry, Home, Item, Kind, Shelf, Source};
use clew_protocol::{Problem, Result, TenantId};
use clew_runtime::offload_if_large;
use clew_store::ShelvedRow;

use crate::{
    Knowledge,
    caches::{OVERHEAD_BYTES, Shelves, Slot},
};

impl Knowledge {
    /// Generation 0 is every tenant's empty one.
    pub async fn shelf(&self, tenant: TenantId, generation: i64) -> Result<Arc<Shelf>> {
        let (cache, key) = (&self.shelves.shelves, (tenant, generation));
        let slot = cache.get_or_insert(key, Slot::default);
        if let Some(shelf) = slot.get() {
            return Ok(Arc::clone(shelf));
        }
        let shelf = Arc::clone(slot.get_or_try_init(|| self.load_shelf(tenant, generation)).await?);
        // Again, now that its weight is known.
        cache.insert_weighing(key, slot, shelf.bytes() + OVERHEAD_BYTES);
        Ok(shelf)
    }

    /// The current one, with its generation.
    pub async fn current_shelf(&self, reader: clew_protocol::Actor) -> Result<(i64, Arc<Shelf>)> {
        let generation =
            self.store.tenant(reader.tenant).await?.knowledge_state(reader.user).await?.generation;
        Ok((generation, self.shelf(reader.tenant, generation).await?))
    }

    /// One of a skill's other files.
    pub async fn skill_file(
        &self,
        tenant: TenantId,
        skill: &Entry,
        path: &str,
    ) -> Result<Option<String>> {
        if !skill.files.iter().any(|file| file == path) {
            return Ok(None);
        }
        let json = self.store.tenant(tenant).await?.skill_files(skill.id).await?;
        let Some(json) = json else { return Ok(None) };
        let parse = move || serde_json::from_slice::<BTreeMap<String, String>>(&json);
        Ok(clew_runtime::offload(parse).await?.map_err(Problem::internal)?.remove(path))
    }

    async fn load_shelf(&self, id: TenantId, generation: i64) -> Result<Arc<Shelf>> {
        let Shelves { entries: cache, secrets, .. } = self.shelves.clone();
        let mut tenant = self.store.tenant(id).await?;
        let (slug, mut versions) = tenant.shelf(generation).await?;
        let mut entries = Vec::new();
        versions.retain(|version| cache.get(&(id, *version)).map(|it| entries.push(it)).is_none());
        let rows = if versions.is_empty() { Vec::new() } else { tenant.shelved(&versions).await? };
        drop(tenant);

        let work = entries.len() * 100 + rows.iter().map(|row| row.content.0.len()).sum::<usize>();
        offload_if_large(work, move || {
            let mut warnings = Vec::new();
            for row in rows {
                match entry(row).map(Arc::new) {
                    Ok(entry) => {
                        let weight = entry.bytes() + OVERHEAD_BYTES;
cache.insert_weighing((id, entry.id), Arc::clone(&entry), weight);
                        entries.push(entry);
                    }
                    Err(item) => {
                        tracing::warn!(tenant = %id, item, "a stored item of knowledge cannot be read");
                        warnings.push(format!("Stored item {item} cannot be read, and is left out."));
                    }
                }
            }
            Arc::new(Shelf::new(slug, entries, &secrets, warnings))
        })
        .await
    }
}

/// The error is the row's id, which says nothing of another person's item.
fn entry(row: ShelvedRow) -> Result<Entry, i64> {
    let ShelvedRow { id, owner, project, kind, name, version, path, content, file_names } = row;
    let kind = Kind::parse(&kind).ok_or(id)?;
    let source = Source { kind, name, path, text: content.into(), files: BTreeMap::new() };
    let item = Item::read(&source).map_err(|_| id)?;
    let home = match owner {
        Some(owner) => Home::Personal(owner),
        None if project.is_empty() => Home::Tenant,
        None => Home::Project(project),
    };
    let files = serde_json::from_slice(&file_names).map_err(|_| id)?;
    Ok(Entry { id, home, kind, name: source.name, version, files, item })
}
