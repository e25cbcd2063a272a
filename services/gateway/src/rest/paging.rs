//! Paging by cursor.
//!
//! A cursor holds the sort key of the last item that was listed, so items that come and go between
//! two calls do not shift the pages. It grants nothing, and is therefore not signed.

use axum::{extract::FromRequestParts, http::request::Parts};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use clew_protocol::{Problem, Result};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use utoipa::{IntoParams, ToSchema};

use super::{ApiError, Query};

const DEFAULT_LIMIT: u32 = 20;
const MAX_LIMIT: u32 = 100;

/// What a paged route names in its `params`.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct PageQuery {
    /// The most items to list. A page of large items may have fewer.
    #[param(minimum = 1, maximum = 100, default = 20)]
    limit: Option<u32>,
    /// The `nextCursor` of the page before.
    cursor: Option<String>,
}

/// The page that is asked for, of a list that is sorted by `K`.
pub(super) struct Paging<K> {
    pub(super) limit: u32,
    pub(super) after: Option<K>,
}

impl<K: DeserializeOwned, S: Sync> FromRequestParts<S> for Paging<K> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, ApiError> {
        let Query(PageQuery { limit, cursor }) = Query::from_request_parts(parts, state).await?;
        let limit = limit.unwrap_or(DEFAULT_LIMIT);
        if !(1..=MAX_LIMIT).contains(&limit) {
            let message = format!(
                "`limit` must be from 1 to {MAX_LIMIT}, not {limit}. Use `cursor` to read further."
            );
            return Err(Problem::invalid(message).into());
        }
        Ok(Self { limit, after: cursor.as_deref().map(key_in).transpose()? })
    }
}

impl<K> Paging<K> {
    /// For a use case that also pages by offset.
    pub(super) fn first_rows(&self) -> clew_protocol::Page {
        clew_protocol::Page { limit: self.limit, offset: 0 }
    }
}

fn key_in<K: DeserializeOwned>(cursor: &str) -> Result<K> {
    let json = BASE64_URL_SAFE_NO_PAD.decode(cursor).ok();
    json.and_then(|json| serde_json::from_slice(&json).ok()).ok_or_else(|| {
        Problem::invalid("`cursor` is not one of this list's. Pass a `nextCursor` as it was given.")
    })
}

/// One page of a list.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Page<T> {
    items: Vec<T>,
    /// Pass it as `cursor` for the next page. It is null on the last.
    #[schema(required)]
    next_cursor: Option<String>,
}

impl<T> Page<T> {
    /// `next` is the sort key of the last item, if more come after it.
    pub(super) fn new(items: Vec<T>, next: Option<impl Serialize>) -> Result<Self> {
        let json = next.map(|key| serde_json::to_vec(&key)).transpose();
        let cursor =
            json.map_err(Problem::internal)?.map(|json| BASE64_URL_SAFE_NO_PAD.encode(json));
        Ok(Self { items, next_cursor: cursor })
    }

    /// From a query for `limit + 1` items. The spare one only shows that there are more.
    pub(super) fn cut<K: Serialize>(
        mut items: Vec<T>,
        limit: u32,
        key: impl FnOnce(&T) -> K,
    ) -> Result<Self> {
        let has_more = items.len() > limit as usize;
        items.truncate(limit as usize);
        Self::of(items, has_more, key)
    }

    pub(super) fn of<K: Serialize>(
        items: Vec<T>,
        has_more: bool,
        key: impl FnOnce(&T) -> K,
    ) -> Result<Self> {
        let next = items.last().filter(|_| has_more).map(key);
        Self::new(items, next)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cursor_holds_the_key_of_the_last_item_shown() {
        let page = Page::cut(vec!["я", "b?", "c"], 2, |item| (*item, 7)).unwrap();
        assert_eq!(page.items, ["я", "b?"]);
        let cursor = page.next_cursor.unwrap();
        assert_eq!(key_in(&cursor), Ok(("b?".to_owned(), 7)));
        assert!(key_in::<i64>(&cursor).is_err());
        assert_eq!(Page::cut(vec![1, 2], 2, |item| *item).unwrap().next_cursor, None);
    }
}
