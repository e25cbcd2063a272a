//! Bearer tokens on the wire: reading one, and asking for one.

use axum::http::{HeaderMap, HeaderValue, header::AUTHORIZATION, request::Parts};
use clew_identity::Principal;
use clew_oauth::Resource;
use clew_protocol::{Code, Problem, Recovery, Result, Scope};

use crate::Edge;

pub const MCP_METADATA: &str = "/.well-known/oauth-protected-resource/mcp";
pub const REST_METADATA: &str = "/.well-known/oauth-protected-resource/api/v1";

pub fn bearer(headers: &HeaderMap) -> Result<&str> {
    let credentials =
        headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    match credentials {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => Ok(token.trim()),
        _ => Err(Problem::new(
            Code::Unauthenticated,
            "This needs OAuth, or an API token in the header `Authorization: Bearer <token>`.",
        )),
    }
}

impl Edge {
    pub async fn authenticate(&self, request: &Parts, resource: Resource) -> Result<Principal> {
        let token = bearer(&request.headers)?;
        let principal = self.identity.authenticate(token, self.source_of(request)).await?;
        principal.check_audience(self.oauth.url_of(resource))?;
        Ok(principal)
    }

    /// The `WWW-Authenticate` header for a problem that another credential would mend.
    pub fn challenge(&self, problem: &Problem, resource: Resource) -> Option<HeaderValue> {
        let (error, scopes) = match &problem.recovery {
            Recovery::Reconnect => ("invalid_token", Scope::AGENT),
            // Clients ask for just what is named, and would lose what they had.
            Recovery::ObtainScope(Scope::Admin) => ("insufficient_scope", Scope::ALL),
            Recovery::ObtainScope(_) => ("insufficient_scope", Scope::AGENT),
            _ => return None,
        };
        let metadata = match resource {
            Resource::Mcp => MCP_METADATA,
            Resource::Rest => REST_METADATA,
        };
        let (scope, url) = (Scope::join(scopes), &self.public_url);
        format!(r#"Bearer error="{error}", scope="{scope}", resource_metadata="{url}{metadata}""#)
            .try_into()
            .ok()
    }
}
