//! The token that a hosted agent gets with a claim. It is good for one run, and for no action that
//! takes a [`Permit`](crate::Permit).

use std::{sync::Arc, time::Instant};

use clew_protocol::{
    Actor, ByClaim, ClaimId, Code, IdempotencyKey, PoolName, Problem, Result, Role, RunAccess,
    TenantId,
};
use sha2::{Digest, Sha256};

use crate::{
    Identity, Principal,
    proof::Proof,
    secret::{PREFIX, RANDOM_BYTES, SecretHash},
};

/// An API token's form, so that whatever redacts those redacts this, then `_` and the tenant's id.
#[derive(derive_more::Debug)]
#[debug("ClaimToken(..)")]
pub struct ClaimToken(String);

impl ClaimToken {
    pub fn generate(tenant: TenantId) -> Self {
        Self::of(tenant, &rand::random::<[u8; RANDOM_BYTES]>())
    }

    /// The same for each repeat of a call, and known only to whoever has the runner's `bearer` token.
    /// So a lost reply can be given again, although no token is stored.
    pub fn repeatable(tenant: TenantId, bearer: &str, pool: PoolName, key: IdempotencyKey) -> Self {
        let call =
            Sha256::new().chain_update(key.digest()).chain_update(format!("{pool} {bearer}"));
        Self::of(tenant, &call.finalize().first_chunk().copied().unwrap_or_default())
    }

    fn of(tenant: TenantId, secret: &[u8; RANDOM_BYTES]) -> Self {
        Self(format!("{PREFIX}{}_{}", hex::encode(secret), tenant.uuid().simple()))
    }

    pub fn claim(&self) -> ClaimId {
        claim_of(SecretHash::of(&self.0))
    }

    pub fn expose(self) -> String {
        self.0
    }

    /// `None` for any other kind of token.
    pub(crate) fn tenant_of(token: &str) -> Option<TenantId> {
        token.strip_prefix(PREFIX)?.split_once('_')?.1.parse().ok()
    }
}

fn claim_of(hash: SecretHash) -> ClaimId {
    ClaimId::from_hash(&hash.0)
}

impl Principal {
    /// The one run that a claim's token reaches. Whether the claim still stands is not known here.
    pub fn claimed_run(&self) -> Option<RunAccess> {
        let Proof::Claim(_, access) = &self.proof else { return None };
        Some(RunAccess { by: self.actor, ..**access })
    }

    fn of_claim(hash: SecretHash, access: RunAccess) -> Self {
        Self {
            actor: Actor { credential: claim_of(hash).uuid().into(), ..access.by },
            role: Role::Member,
            scopes: Arc::default(),
            agent: None,
            // It is younger than any catalog that its client could have kept.
            accepted_catalog: Some(i32::MAX),
            proof: Proof::Claim(hash, Arc::new(access)),
        }
    }
}

impl Identity {
    /// Spares the first call with a new claim's token its look-up. Returns who that call will be.
    pub fn expect_claim(&self, token: &ClaimToken, access: RunAccess) -> Principal {
        let hash = SecretHash::of(&token.0);
        let principal = Principal::of_claim(hash, access);
        self.credentials.insert(hash, (principal.clone(), Instant::now()));
        principal
    }

    /// A claim that has ended is found too, since its answers still replay.
    pub(crate) async fn look_up_claim(
        &self,
        tenant: TenantId,
        hash: SecretHash,
    ) -> Result<Principal> {
        let (asked, id) = (Instant::now(), claim_of(hash));
        let claim = self.store.tenant(tenant).await?.claim(id).await?;
        let claim = claim.filter(|it| it.is_holder_active && it.role != Role::Auditor).ok_or_else(
            || {
                let message =
                    "This claim's token is unknown, or its runner is no longer an active member.";
                Problem::new(Code::Unauthenticated, message)
            },
        )?;
        if claim.is_suspended {
            return Err(Problem::tenant_suspended());
        }
        let by = Actor { user: claim.user, ..Actor::operator(tenant, None) };
        let since = claim.claimed_at;
        let access = RunAccess {
            run: claim.run,
            owner: claim.owner,
            by,
            claim: Some(ByClaim { id, since }),
        };
        let principal = Principal::of_claim(hash, access);
        self.credentials.insert(hash, (principal.clone(), asked));
        Ok(principal)
    }
}

/// The refusal of anything but the claim's own run.
pub fn beyond_claim(what: &str) -> Problem {
    let message =
        format!("A claim's token is good for the work on its own run, and may not {what}.");
    Problem::new(Code::Forbidden, message)
}
