//! What clients discover.

use clew_protocol::Scope;
use jsonwebtoken::Algorithm::{
    self, ES256, ES384, EdDSA, PS256, PS384, PS512, RS256, RS384, RS512,
};
use serde_json::{Value, json};

use crate::{
    AuthorizationServer, Resource,
    client::{AUTH_METHODS, GRANT_TYPES},
};

/// Where the gateway must serve each endpoint.
pub mod path {
    pub const AUTHORIZE: &str = "/oauth/authorize";
    pub const TOKEN: &str = "/oauth/token";
    pub const REGISTER: &str = "/oauth/register";
    pub const REVOKE: &str = "/oauth/revoke";
    pub const JWKS: &str = "/oauth/jwks";
}

impl AuthorizationServer {
    /// RFC 8414.
    pub fn metadata(&self) -> Value {
        json!({
            "issuer": self.issuer,
            "authorization_endpoint": self.endpoint(path::AUTHORIZE),
            "token_endpoint": self.endpoint(path::TOKEN),
            "registration_endpoint": self.endpoint(path::REGISTER),
            "revocation_endpoint": self.endpoint(path::REVOKE),
            "jwks_uri": self.endpoint(path::JWKS),
            "scopes_supported": Scope::ALL,
            "response_types_supported": ["code"],
            "response_modes_supported": ["query"],
            "grant_types_supported": GRANT_TYPES,
            "code_challenge_methods_supported": ["S256"],
            "token_endpoint_auth_methods_supported": AUTH_METHODS,
            "token_endpoint_auth_signing_alg_values_supported": ASSERTION_ALGORITHMS,
            "revocation_endpoint_auth_methods_supported": AUTH_METHODS,
            "revocation_endpoint_auth_signing_alg_values_supported": ASSERTION_ALGORITHMS,
            "authorization_response_iss_parameter_supported": true,
            "client_id_metadata_document_supported": true,
        })
    }

    /// RFC 9728. Clients ask for every scope that is listed, so `admin` is not.
    pub fn resource_metadata(&self, resource: Resource) -> Value {
        json!({
            "resource": self.url_of(resource),
            "resource_name": "Clew",
            "authorization_servers": [self.issuer],
            "scopes_supported": Scope::AGENT,
            "bearer_methods_supported": ["header"],
        })
    }

    pub(crate) fn endpoint(&self, path: &str) -> String {
        format!("{}{path}", self.issuer)
    }
}

pub(crate) const ASSERTION_ALGORITHMS: &[Algorithm] =
    &[RS256, RS384, RS512, PS256, PS384, PS512, ES256, ES384, EdDSA];
