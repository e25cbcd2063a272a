//! One page of the history.

use std::collections::{BTreeSet, HashMap};

use clew_chain::ChainKey;
use clew_protocol::{Result, SortOrder, TenantId};
use clew_store::{AuditFilter, AuditKey, AuditQuery, AuditRow, AuditSnapshot, Position, Span};
use uuid::Uuid;

use crate::{Audit, Filter, Reader, Record};

/// What one page looks at. A filter that matches little would otherwise read the whole history.
const SEARCHED_RECORDS: i64 = 20_000;

#[derive(Debug)]
pub struct Listed {
    pub records: Vec<Record>,
    /// Where to go on. There may be more although this page is short, or empty.
    pub next: Option<AuditKey>,
}

impl Audit {
    pub async fn list(
        &self,
        reader: Reader,
        filter: &Filter,
        order: SortOrder,
        after: Option<AuditKey>,
        limit: u32,
    ) -> Result<Listed> {
        let filter = &filter.resolve(&self.store, reader.tenant).await?;
        self.store.flush_tallies().await?;
        let span = self.span_of(reader.tenant, filter).await?;
        let limit = Some(limit.into());
        let query = AuditQuery { span, filter, order, after, limit, with_payloads: false };
        self.page(reader.tenant, query, None).await
    }

    /// What the subjects and credentials of these records are called today.
    pub async fn names(&self, reader: Reader, records: &[Record]) -> Result<HashMap<Uuid, String>> {
        let ids = records.iter().flat_map(|it| [it.subject_id, it.credential_id]).flatten();
        let ids = Vec::from_iter(BTreeSet::from_iter(ids));
        Ok(self.store.tenant(reader.tenant).await?.names_of(&ids).await?)
    }

    /// Where the records lie that exist now, and that the filter may match.
    pub(crate) async fn span_of(&self, id: TenantId, filter: &AuditFilter) -> Result<Span> {
        let mut snapshot = self.store.audit_snapshot(id).await?;
        let all = Span { from: Position::MIN, before: snapshot.horizon().await?.present };
        Ok(snapshot.span_of_times(filter, all).await?)
    }

    pub(crate) async fn page(
        &self,
        tenant: TenantId,
        query: AuditQuery<'_>,
        key: Option<&ChainKey>,
    ) -> Result<Listed> {
        let mut snapshot = self.store.audit_snapshot(tenant).await?;
        let (rows, next) = read_page(&mut snapshot, query).await?;
        let mut users: Vec<_> = rows.iter().filter_map(|row| row.user).collect();
        users.sort_unstable();
        users.dedup();
        let handles = snapshot.handles(&users).await?;
        let record = |row: AuditRow| Record {
            user_handle: row.user.and_then(|user| handles.get(&user).cloned()),
            ..Record::new(row, key)
        };
        Ok(Listed { records: rows.into_iter().map(record).collect(), next })
    }
}

pub(crate) async fn read_page(
    snapshot: &mut AuditSnapshot,
    mut query: AuditQuery<'_>,
) -> Result<(Vec<AuditRow>, Option<AuditKey>)> {
    let Span { from, before } = query.span;
    match (query.after, query.order) {
        (Some(AuditKey(at, ..)), SortOrder::Asc) => query.span.from = from.max(at),
        (Some(AuditKey(at, ..)), SortOrder::Desc) => {
            query.span.before = before.min(at.saturating_add(1));
        }
        (None, _) => {}
    }
    // These two read no more than they find.
    let is_direct = query.filter == AuditFilter::NONE || query.filter.subject.is_some();
    let edge = if is_direct { None } else { snapshot.reach(&query, SEARCHED_RECORDS).await? };
    let past_edge = edge.map(|edge| match query.order {
        SortOrder::Asc => {
            query.span.before = edge.saturating_add(1);
            AuditKey(query.span.before, Uuid::nil(), i64::MIN)
        }
        SortOrder::Desc => {
            query.span.from = edge;
            AuditKey(edge.saturating_sub(1), Uuid::max(), i64::MAX)
        }
    });

    // The spare record only shows that there are more.
    let limit = query.limit.map(|limit| limit + 1);
    let mut rows = snapshot.records(&AuditQuery { limit, ..query }).await?;
    if i64::try_from(rows.len()).ok() != limit {
        return Ok((rows, past_edge));
    }
    rows.pop();
    let next = rows.last().map(AuditRow::key);
    Ok((rows, next))
}
