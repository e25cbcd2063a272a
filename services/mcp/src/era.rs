//! Which revision of MCP a request speaks, and whether it keeps that revision's rules.

use std::borrow::Cow;

use axum::http::HeaderMap;
use base64::{Engine, prelude::BASE64_STANDARD};

use crate::{
    reply::RpcError,
    request::RpcRequest,
    revisions::{Era, MODERN, NEWEST_LEGACY, OLDEST_LEGACY, SUPPORTED},
};

const VERSION_HEADER: &str = "MCP-Protocol-Version";

impl Era {
    pub(crate) fn of(headers: &HeaderMap, request: &RpcRequest) -> Result<Self, RpcError> {
        let declared = header(headers, VERSION_HEADER);
        if request.meta.version.is_none() && declared != Some(MODERN) {
            return match declared {
                Some(version) if !SUPPORTED.contains(&version) => {
                    Err(RpcError::unsupported_version(version))
                }
                _ => Ok(Self::Legacy),
            };
        }

        let (Some(version), Some(_)) = (&request.meta.version, &request.meta.capabilities) else {
            return Err(RpcError::malformed_params(
                "`params._meta` must hold io.modelcontextprotocol/protocolVersion and \
                 io.modelcontextprotocol/clientCapabilities.",
            ));
        };
        check_mirrored(VERSION_HEADER, declared, version)?;
        if version != MODERN {
            return Err(RpcError::unsupported_version(version));
        }
        check_mirrored("Mcp-Method", header(headers, "Mcp-Method"), &request.method)?;
        if let Some(name) = &request.name {
            check_mirrored(
                "Mcp-Name",
                header(headers, "Mcp-Name").and_then(decoded).as_deref(),
                name,
            )?;
        }
        Ok(Self::Modern)
    }
}

/// The version that `initialize` answers with.
pub(crate) fn negotiate(offered: Option<&str>) -> &'static str {
    let is_agreed = |version: &&str| Some(*version) == offered && *version != MODERN;
    SUPPORTED.into_iter().find(is_agreed).unwrap_or(NEWEST_LEGACY)
}

pub(crate) fn check_batch(headers: &HeaderMap) -> Result<(), RpcError> {
    match header(headers, VERSION_HEADER) {
        None | Some(OLDEST_LEGACY) => Ok(()),
        Some(_) => Err(RpcError::invalid_request(format!(
            "Only MCP {OLDEST_LEGACY} has batches. Send one message in each request."
        ))),
    }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    Some(headers.get(name)?.to_str().unwrap_or_default().trim())
}

fn decoded(value: &str) -> Option<Cow<'_, str>> {
    match value.strip_prefix("=?base64?").and_then(|rest| rest.strip_suffix("?=")) {
        Some(encoded) => {
            Some(String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()?.into())
        }
        None => Some(value.into()),
    }
}

/// Proxies route on these headers, so they must say what the body says.
fn check_mirrored(name: &str, header: Option<&str>, body: &str) -> Result<(), RpcError> {
    if header == Some(body) {
        return Ok(());
    }
    Err(RpcError::header_mismatch(format!(
        "The {name} header must be present, and match the body."
    )))
}
