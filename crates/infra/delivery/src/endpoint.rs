//! Asking an endpoint that an administrator has registered.
//!
//! The administrator writes the whole URL. A workflow only fills in its `{parameters}`, each of
//! which stays within its one segment of the path, or its one value of the query.

use std::collections::{BTreeMap, BTreeSet};

use clew_protocol::{Actor, Problem, Result, TenantId, excerpt};
use clew_store::{Delivery, Receiver};
use hyper::{
    Request, Response,
    header::{ACCEPT, HeaderValue, RETRY_AFTER},
};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use url::Url;

use crate::{Courier, outbound::is_loopback};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const MAX_VALUE_BYTES: usize = 256;

#[derive(Debug, PartialEq, Eq)]
pub enum NoReply {
    /// A later try may have one.
    Yet(String),
    /// The parameters can never be sent.
    Ever(String),
    /// The endpoint refuses the credential, or has moved, which only an administrator can mend.
    Refused(String),
}

impl Courier {
    /// Refuses a URL over which a credential or a signing key would travel in the clear.
    pub fn check_secure_url(&self, text: &str) -> Result<Url> {
        let url = self.outbound.check_url(text)?;
        let is_local = url.host().is_some_and(|host| is_loopback(&host.to_owned()));
        if url.scheme() != "https" && !is_local {
            return Err(Problem::invalid("`url` must begin with https://."));
        }
        Ok(url)
    }

    pub fn check_endpoint_url(&self, template: &str) -> Result<()> {
        let sample = |value| fill(template, |_| Ok(value)).map_err(Problem::invalid);
        let [one, other] = [sample("1")?, sample("2")?];
        let (one, other) = (self.check_secure_url(&one)?, self.check_secure_url(&other)?);
        if one.origin() != other.origin() || one.fragment().is_some() {
            return Err(Problem::invalid(
                "`url` may have parameters only in its path and its query, and has no `#`.",
            ));
        }
        Ok(())
    }

    /// Whether two endpoints' URLs have the same scheme, host and port.
    pub fn is_same_server(one: &str, other: &str) -> bool {
        let origin = |template| Some(Url::parse(&fill(template, |_| Ok("1")).ok()?).ok()?.origin());
        origin(one).is_some_and(|one| Some(one) == origin(other))
    }

    /// The names that a workflow fills in.
    pub fn parameters_of(template: &str) -> BTreeSet<&str> {
        template.split('{').skip(1).filter_map(|part| Some(part.split_once('}')?.0)).collect()
    }

    /// The JSON of a successful answer. No error holds any of the answer, or the credential.
    pub async fn consult(
        &self,
        tenant: TenantId,
        name: &str,
        parameters: &BTreeMap<String, String>,
    ) -> Result<Result<Value, NoReply>> {
        let Some(reply) = self.ask_endpoint(tenant, name, parameters).await? else {
            return Ok(Err(NoReply::Yet(format!("No endpoint \"{name}\" is registered."))));
        };
        let error = match &reply {
            Ok(_) => None,
            Err(NoReply::Yet(why) | NoReply::Refused(why)) => Some(why.clone()),
            // It was not asked.
            Err(NoReply::Ever(_)) => return Ok(reply),
        };
        self.record(tenant, Receiver::Endpoint(name), Delivery::now("check", error, None)).await;
        Ok(reply)
    }

    /// `None` if there is no such endpoint.
    pub async fn test_endpoint(
        &self,
        by: Actor,
        name: &str,
        parameters: &BTreeMap<String, String>,
    ) -> Result<Option<Delivery>> {
        let error = match self.ask_endpoint(by.tenant, name, parameters).await? {
            None => return Ok(None),
            Some(Ok(_)) => None,
            Some(Err(NoReply::Yet(why) | NoReply::Refused(why))) => Some(why),
            Some(Err(NoReply::Ever(why))) => return Err(Problem::invalid(why)),
        };
        self.record_test(by, Receiver::Endpoint(name), error).await.map(Some)
    }

    async fn ask_endpoint(
        &self,
        tenant: TenantId,
        name: &str,
        parameters: &BTreeMap<String, String>,
    ) -> Result<Option<Result<Value, NoReply>>> {
        let mut transaction = self.store.tenant(tenant).await?;
        let Some(endpoint) = transaction.endpoints().await?.into_iter().find(|it| it.name == name)
        else {
            return Ok(None);
        };
        let sealed = transaction.secret(&endpoint.secret_name()).await?;
        drop(transaction);

        let url = match fill(&endpoint.url, |name| parameter(parameters, name)) {
            Ok(url) => url,
            Err(why) => return Ok(Some(Err(NoReply::Ever(why)))),
        };
        let ask = async {
            let mut request = Request::get(url).header(ACCEPT, "application/json");
            if let (Some(header), Some(sealed)) = (endpoint.header, sealed) {
                let secret = self.keyring.open(tenant, &sealed).map_err(|error| error.message)?;
                let mut value =
                    HeaderValue::try_from(secret.expose()).map_err(|it| it.to_string())?;
                value.set_sensitive(true);
                request = request.header(header, value);
            }
            let request = request.body(Vec::new()).map_err(|error| error.to_string())?;
            self.fetch(request).await.map_err(|error| error.message)
        };
        Ok(Some(ask.await.map_err(NoReply::Yet).and_then(|answer| read(name, &answer))))
    }
}

fn read(name: &str, answer: &Response<Vec<u8>>) -> Result<Value, NoReply> {
    match answer.status().as_u16() {
        200..=299 => serde_json::from_slice(answer.body())
            .map_err(|_| NoReply::Yet("The answer is not JSON.".into())),
        status @ (401 | 403) if !is_rate_limit(answer) => Err(NoReply::Refused(format!(
            "The endpoint answered HTTP {status}. An administrator must give \"{name}\" a \
             credential that works, at /settings/evidence in the console."
        ))),
        status @ (301 | 308) => Err(NoReply::Refused(format!(
            "The endpoint answered HTTP {status}. An administrator must give \"{name}\" its new \
             address, at /settings/evidence in the console."
        ))),
        // What has only just been pushed may be missing for a while.
        404 => Err(NoReply::Yet(
            "The endpoint answered HTTP 404. If that lasts, its address is wrong, or its \
             credential may not see the repository."
                .into(),
        )),
        status => Err(NoReply::Yet(format!("The endpoint answered HTTP {status}."))),
    }
}

/// GitHub answers 403 for these too. For a secondary limit, only its message may say so.
fn is_rate_limit(answer: &Response<Vec<u8>>) -> bool {
    let headers = answer.headers();
    answer.status() == 403
        && (headers.contains_key(RETRY_AFTER)
            || headers.get("x-ratelimit-remaining").is_some_and(|left| left == "0")
            || String::from_utf8_lossy(answer.body()).to_lowercase().contains("rate limit"))
}

/// Some servers decode an escaped slash before they route, so no part of a value may be a dot.
fn parameter<'a>(given: &'a BTreeMap<String, String>, name: &str) -> Result<&'a str, String> {
    let value = given.get(name).ok_or(format!("The node gives no parameter \"{name}\"."))?;
    let is_odd = |part: &str| part.chars().all(|c| c == '.');
    if value.len() > MAX_VALUE_BYTES || value.split(['/', '\\']).any(is_odd) {
        return Err(format!(
            "\"{}\" cannot be the parameter \"{name}\". It takes 1 to {MAX_VALUE_BYTES} bytes, \
             with no part that is empty or only dots.",
            excerpt(value, 80),
        ));
    }
    Ok(value)
}

fn fill<'a>(
    template: &str,
    value_of: impl Fn(&str) -> Result<&'a str, String>,
) -> Result<String, String> {
    let malformed = || "`url` must write each parameter as {name}.".to_owned();
    let is_name = |name: &str| {
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    let mut parts = template.split('{');
    let mut url = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (name, rest) =
            part.split_once('}').filter(|(name, _)| is_name(name)).ok_or_else(malformed)?;
        // A value must not complete an escape that the template has begun.
        if url.chars().rev().take(2).any(|c| c == '%') {
            return Err(malformed());
        }
        url.extend(utf8_percent_encode(value_of(name)?, RESERVED));
        url += rest;
    }
    if url.contains('}') { Err(malformed()) } else { Ok(url) }
}

#[cfg(test)]
mod tests {
    use percent_encoding::percent_decode_str;
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_value_is_refused_or_stays_in_its_place(value in r"([/\\.?#&=@:;%{} \t\na]|%2e|%2f|я){0,6}") {
            let given = BTreeMap::from([("it".to_owned(), value.clone())]);
            let template = "https://ci.example/a/{it}/b?c={it}&d=1";
            if let Ok(url) = fill(template, |name| parameter(&given, name)) {
                let url = Url::parse(&url).unwrap();
                let decode = |segment| percent_decode_str(segment).decode_utf8().unwrap();
                let path: Vec<_> = url.path_segments().unwrap().map(decode).collect();
                let query: Vec<_> = url.query_pairs().flat_map(|(key, it)| [key, it]).collect();
                prop_assert_eq!(url.host_str(), Some("ci.example"));
                prop_assert_eq!(path, ["a", &value, "b"]);
                prop_assert_eq!(query, ["c", &value, "d", "1"]);
            }
        }
    }

    #[test]
    fn a_template_names_its_parameters_plainly() {
        for template in ["https://a.example/{", "https://a.example/{}", "https://a.example/%2{x}"] {
            assert!(fill(template, |_| Ok("e")).is_err(), "{template}");
        }
        assert_eq!(
            fill("https://a.example/{x}", |_| Ok("a/b")).unwrap(),
            "https://a.example/a%2Fb"
        );
    }
}
