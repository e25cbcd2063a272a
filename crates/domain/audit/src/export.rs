//! The history as a file, oldest first.

use clew_chain::ChainKey;
use clew_protocol::{Problem, Result, TenantId};
use clew_store::{AuditFilter, AuditKind, AuditQuery, Span};
use futures_util::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use crate::{
    Audit, Download, Filter, Listed, Reader, chain_export::ChainExport, progress::Progress, sheet,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[schema(as = AuditFormat)]
pub enum Format {
    #[default]
    Jsonl,
    Csv,
}

enum Export {
    Chain(Box<ChainExport>),
    Selection(Box<Selection>),
}

impl Audit {
    /// All of the history as JSON Lines comes with its seals, and can be verified.
    pub async fn export(
        &self,
        Reader { tenant: id, by }: Reader,
        asked: &Filter,
        format: Format,
    ) -> Result<Download> {
        let place = self.exports.enter(id)?;
        let filter = asked.resolve(&self.store, id).await?;
        let key = if self.can_seal() { Some(self.key(id).await?) } else { None };
        self.store.flush_tallies().await?;
        let mut tenant = self.store.tenant(id).await?;
        let detail = json!({"format": format, "filter": asked});
        tenant.audit_detail(by, AuditKind::AuditExport, id.uuid(), detail).await?;
        tenant.commit().await?;

        let export = match (key, format) {
            (Some(key), Format::Jsonl) if filter == *AuditFilter::NONE => {
                self.seal_for_reader(id).await?;
                Export::Chain(Box::new(ChainExport::begin(&self.store, id, key).await?))
            }
            (key, _) => {
                let span = self.span_of(id, &filter).await?;
                let progress = Progress::Start;
                Export::Selection(Box::new(Selection {
                    tenant: id,
                    filter,
                    span,
                    format,
                    key,
                    progress,
                }))
            }
        };
        let pieces = stream::try_unfold((self.clone(), export, place), async |mut state| {
            let piece = state.0.next_piece(&mut state.1).await?;
            Ok(piece.map(|piece| (piece, state)))
        });
        Ok(pieces.boxed())
    }

    async fn next_piece(&self, export: &mut Export) -> Result<Option<Vec<u8>>> {
        let _turn = self.export_connections.acquire().await.map_err(Problem::internal)?;
        match export {
            Export::Chain(chain) => chain.next_piece(&self.store).await,
            Export::Selection(selection) => selection.next_piece(self).await,
        }
    }
}

/// Records alone.
struct Selection {
    tenant: TenantId,
    filter: AuditFilter,
    span: Span,
    format: Format,
    key: Option<ChainKey>,
    progress: Progress,
}

impl Selection {
    async fn next_piece(&mut self, audit: &Audit) -> Result<Option<Vec<u8>>> {
        let Some(query) = self.progress.query(self.span) else { return Ok(None) };
        let query = AuditQuery { filter: &self.filter, ..query };
        let Listed { records, next } = audit.page(self.tenant, query, self.key.as_ref()).await?;
        self.progress = Progress::at(next);

        let mut piece = Vec::new();
        match self.format {
            Format::Jsonl => records.iter().try_for_each(|it| it.write(&mut piece).map(drop))?,
            Format::Csv => {
                piece.extend(if query.after.is_none() { sheet::HEADER } else { "" }.bytes());
                piece.extend(sheet::rows(&records)?);
            }
        }
        Ok(Some(piece))
    }
}
