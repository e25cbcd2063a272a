//! The secret part of a URL or an invite, which is all that its holder has to show.

use std::fmt;

use clew_protocol::TenantId;
use sha2::{Digest, Sha256};
use uuid::Uuid;

const RANDOM_BYTES: usize = 20;

/// Where the gateway takes each kind of token.
pub mod routes {
    pub const ARTIFACT: &str = "/artifacts/{token}";
    pub const ARTIFACT_UPLOAD: &str = "/artifact-uploads/{token}";
    pub const FILES: &str = "/files/{token}";
    pub const INVITE: &str = "/workflow-invites/{token}";
    pub const PICTURE: &str = "/pictures/{token}";
    pub const WORKFLOW_DOWNLOAD: &str = "/workflow-downloads/{token}";
    pub const WORKFLOW_UPLOAD: &str = "/workflow-uploads/{token}";
}

/// It names its tenant, so it is looked up under row-level security like anything else. It has no
/// `Display`, and its `Debug` hides it.
#[derive(Clone, PartialEq, Eq, derive_more::Debug)]
#[debug("LinkToken(..)")]
pub struct LinkToken {
    pub(crate) tenant: TenantId,
    pub(crate) random: [u8; RANDOM_BYTES],
}

impl LinkToken {
    pub fn generate(tenant: TenantId) -> Self {
        Self { tenant, random: rand::random() }
    }

    /// Takes a token, or a URL that ends with one.
    pub fn parse(text: &str) -> Option<Self> {
        let bytes = hex::decode(text.trim().rsplit('/').next()?).ok()?;
        let (tenant, random) = bytes.split_first_chunk()?;
        Some(Self { tenant: Uuid::from_bytes(*tenant).into(), random: random.try_into().ok()? })
    }

    pub fn tenant(&self) -> TenantId {
        self.tenant
    }

    pub fn expose(&self) -> String {
        format!("{}{}", self.tenant.uuid().simple(), hex::encode(self.random))
    }

    /// `route` is one of [`routes`].
    pub fn url(&self, public_url: impl fmt::Display, route: &str) -> String {
        format!("{public_url}{}", route.replace("{token}", &self.expose()))
    }

    /// What is stored of it.
    pub fn hash(&self) -> [u8; 32] {
        Sha256::digest(self.random).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_token_parses() {
        let token = LinkToken::generate(TenantId::generate());
        let text = token.expose();
        assert_eq!(LinkToken::parse(&text), Some(token));
        for text in ["", "я", &text[..70], &format!("{text}00")] {
            assert_eq!(LinkToken::parse(text), None, "{text}");
        }
    }
}
