//! Paging by offset.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Problem, Result};

/// Where a page of large items ends early. Clients refuse results over about 25,000 tokens.
pub const ANSWER_BUDGET_BYTES: usize = 48_000;

const DEFAULT_LIMIT: u32 = 20;
const MAX_LIMIT: u32 = 100;
const COUNTED_AHEAD: i64 = 1_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Page {
    pub limit: u32,
    pub offset: u32,
}

impl Page {
    pub fn new(limit: Option<u32>, offset: Option<u32>) -> Result<Self> {
        let limit = limit.unwrap_or(DEFAULT_LIMIT);
        if !(1..=MAX_LIMIT).contains(&limit) {
            return Err(Problem::invalid(format!(
                "`limit` must be from 1 to {MAX_LIMIT}, not {limit}. Use `offset` to read further."
            )));
        }
        Ok(Self { limit, offset: offset.unwrap_or(0) })
    }

    /// How far a list that may be very long is counted.
    pub fn counted_up_to(self) -> i64 {
        i64::from(self.offset) + COUNTED_AHEAD
    }

    /// Says where a page of `returned` items stands among `total`.
    pub fn info(self, returned: usize, total: i64) -> PageInfo {
        let end =
            i64::from(self.offset).saturating_add(i64::try_from(returned).unwrap_or(i64::MAX));
        PageInfo {
            total,
            offset: self.offset,
            limit: self.limit,
            returned_count: returned,
            has_more: end < total,
            next_offset: (end < total).then_some(end),
        }
    }
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PageInfo {
    pub total: i64,
    pub offset: u32,
    pub limit: u32,
    pub returned_count: usize,
    pub has_more: bool,
    pub next_offset: Option<i64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum SortOrder {
    Asc,
    #[default]
    Desc,
}

/// The leading items that fill one answer. The first always fits, so that paging gets on.
pub fn within_budget<T>(
    items: impl IntoIterator<Item = T>,
    bytes: impl Fn(&T) -> usize,
) -> impl Iterator<Item = T> {
    let mut spent = None;
    items.into_iter().take_while(move |item| {
        let is_first = spent.is_none();
        let total = spent.insert(spent.unwrap_or(0) + bytes(item));
        is_first || *total <= ANSWER_BUDGET_BYTES
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_ends_before_the_item_that_would_overfill_it() {
        let half = ANSWER_BUDGET_BYTES / 2;
        assert_eq!(within_budget([half, half, 1], |&bytes| bytes).count(), 2);
        assert_eq!(within_budget([3 * half, 1], |&bytes| bytes).count(), 1);
    }
}
