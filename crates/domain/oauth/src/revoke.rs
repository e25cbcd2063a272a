//! Revocation (RFC 7009). Either kind of token ends its whole grant.

use std::net::IpAddr;

use clew_protocol::{Actor, Code, TenantId, TokenId};
use clew_store::{AuditKind, Grant, Initiator, TenantTx};
use serde_json::json;

use crate::{AuthorizationServer, Fault, Params, client::ClientProof, error::Result};

impl AuthorizationServer {
    /// A token that is unknown is as good as revoked, and no error.
    pub async fn revoke(
        &self,
        params: &Params,
        authorization: Option<&str>,
        address: Option<IpAddr>,
    ) -> Result<()> {
        let proof = ClientProof::read(params, authorization)?;
        let found = self.grant_behind(params.require("token")?).await?;
        let caller =
            self.authenticate(proof, found.as_ref().map(|(_, grant)| grant), address).await;
        let Some((id, grant)) = found else {
            return match caller {
                Err(error) if error.fault != Fault::InvalidGrant => Err(error),
                _ => Ok(()),
            };
        };
        let caller = caller?;
        let mut tenant = self.store.tenant(id).await?;
        caller.spend_assertion(&mut tenant).await?;
        let actor = Actor { tenant: id, user: grant.user, credential: grant.id, address };
        self.end_grant(tenant, grant.id, Initiator::Member(actor), "revoked").await
    }

    /// Commits.
    pub(crate) async fn end_grant(
        &self,
        mut tenant: TenantTx,
        grant: TokenId,
        by: Initiator,
        reason: &str,
    ) -> Result<()> {
        let id = tenant.id();
        if tenant.revoke_grant(grant, None).await? {
            let detail = json!({"reason": reason});
            tenant.audit_detail(by, AuditKind::GrantRevoke, grant.uuid(), detail).await?;
            tenant.commit().await?;
            self.identity.forget_credentials(id);
        }
        Ok(())
    }

    async fn grant_behind(&self, token: &str) -> Result<Option<(TenantId, Grant)>> {
        if let Some((secret, grant)) = self.find_grant(token).await? {
            return Ok(Some((secret.tenant, grant)));
        }
        match self.identity.verify_access_token(token).await {
            Ok((claims, _)) => {
                let grant = self.store.tenant(claims.tenant).await?.grant(claims.grant).await?;
                Ok(grant.map(|grant| (claims.tenant, grant)))
            }
            Err(problem) if problem.code == Code::Unauthenticated => Ok(None),
            Err(problem) => Err(problem.into()),
        }
    }
}
