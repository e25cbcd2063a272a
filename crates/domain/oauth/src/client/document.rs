//! Documents that clients publish: their metadata, and their keys.

use std::{
    net::IpAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use clew_delivery::Courier;
use clew_identity::{Limit, Throttle};
use clew_runtime::{Cache, Expiry};
use http::{
    HeaderMap, Request, StatusCode,
    header::{ACCEPT, CACHE_CONTROL},
};
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use super::{Client, known::Metadata};
use crate::{Fault, OAuthError, error::Result};

const FROM_ADDRESS: Limit = Limit { what: "client documents to fetch", tries: 300, minutes: 1 };
const USUAL_FRESHNESS: Duration = Duration::from_secs(5 * 60);
const MAX_FRESHNESS: Duration = Duration::from_secs(24 * 60 * 60);
const CACHED_BYTES: usize = 4 << 20;

pub(crate) struct Documents {
    courier: Courier,
    throttle: Throttle,
    cache: Cache<String, Fetched>,
}

#[derive(Clone)]
struct Fetched {
    body: Arc<[u8]>,
    stale_at: Instant,
}

impl Documents {
    pub(crate) fn new(courier: Courier, throttle: Throttle) -> Self {
        Self { courier, throttle, cache: Cache::new(CACHED_BYTES, Expiry::Never) }
    }

    pub(super) async fn client(&self, id: &str, address: Option<IpAddr>) -> Result<Client> {
        // Its own spelling only: no dot segments, and nothing that a parser would mend.
        let is_id = |url: Url| url.as_str() == id && url.path() != "/" && url.fragment().is_none();
        if !Url::parse(id).is_ok_and(is_id) {
            let reason = "A `client_id` URL must be plain HTTPS with a path, and no fragment.";
            return Err(Fault::InvalidClient.because(reason));
        }
        let client = client_from(id, &self.fetch(id, address).await?);
        client.inspect_err(|_| self.forget(id))
    }

    pub(super) async fn fetch(&self, url: &str, address: Option<IpAddr>) -> Result<Value> {
        let fetched = match self.cache.get(url) {
            Some(fetched) if Instant::now() < fetched.stale_at => fetched,
            _ => self.fetch_afresh(url, address).await?,
        };
        serde_json::from_slice(&fetched.body).map_err(|_| {
            self.forget(url);
            unfit("it is not JSON")
        })
    }

    pub(super) fn forget(&self, url: &str) {
        self.cache.remove(url);
    }

    async fn fetch_afresh(&self, url: &str, address: Option<IpAddr>) -> Result<Fetched> {
        let request = Request::get(url).header(ACCEPT, "application/json").body(Vec::new());
        let request = request.ok().filter(|request| request.uri().scheme_str() == Some("https"));
        let request = request.ok_or_else(|| unfit("its URL is not HTTPS"))?;
        self.throttle.pace(FROM_ADDRESS, Throttle::network_of(address)).await?;
        // A client that is told `invalid_client` throws its tokens away, so an outage is not that.
        let away = |reason: String| {
            Fault::TemporarilyUnavailable
                .because(format!("The client's document is away. {reason}"))
        };
        let answer =
            self.courier.fetch(request).await.map_err(|error| match error.is_passing() {
                true => away(error.message),
                false => unfit(error.message.trim_end_matches('.')),
            })?;
        match answer.status() {
            StatusCode::OK => {}
            status if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS => {
                return Err(away(format!("Its host answered {status}.")));
            }
            status => return Err(unfit(&format!("its host answered {status}"))),
        }
        let stale_at = Instant::now() + freshness(answer.headers());
        let fetched = Fetched { body: answer.into_body().into(), stale_at };
        self.cache.insert_weighing(url.into(), fetched.clone(), url.len() + fetched.body.len());
        Ok(fetched)
    }
}

fn client_from(id: &str, document: &Value) -> Result<Client> {
    let metadata =
        Metadata::deserialize(document).map_err(|_| unfit("a field has a wrong type"))?;
    if metadata.client_id.as_deref() != Some(id) {
        return Err(unfit("its `client_id` is not its own URL"));
    }
    if metadata.client_name.is_none() {
        return Err(unfit("it has no `client_name`"));
    }
    let client = Client::new(id, metadata, None);
    if client.redirect_uris.is_empty() {
        return Err(unfit("it has no usable `redirect_uris`"));
    }
    if !client.is_public && client.keys.is_none() {
        return Err(unfit("it offers neither the method none, nor private_key_jwt with keys"));
    }
    Ok(client)
}

fn unfit(reason: &str) -> OAuthError {
    Fault::InvalidClient.because(format!("The client's document cannot be used: {reason}."))
}

fn freshness(headers: &HeaderMap) -> Duration {
    let lines = headers.get_all(CACHE_CONTROL).iter().filter_map(|line| line.to_str().ok());
    let limits = lines.flat_map(|line| line.split(',')).filter_map(|directive| {
        match directive.trim().to_ascii_lowercase().as_str() {
            "no-store" | "no-cache" => Some(0),
            other => other.strip_prefix("max-age=")?.trim_matches('"').parse().ok(),
        }
    });
    limits.min().map_or(USUAL_FRESHNESS, Duration::from_secs).min(MAX_FRESHNESS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_document_is_kept_as_long_as_its_host_says_within_a_day() {
        for (header, seconds) in [
            ("public, Max-Age=60", 60),
            ("max-age=60, no-store", 0),
            ("max-age=18446744073709551615", 86_400),
            ("max-age=soon", 300),
        ] {
            let headers = HeaderMap::from_iter([(CACHE_CONTROL, header.parse().unwrap())]);
            assert_eq!(freshness(&headers).as_secs(), seconds, "{header}");
        }
    }
}
