//! The tokens in the data folder.

use anyhow::Result;
use clew_identity::{Identity, Secret};
use clew_protocol::Code;
use clew_runtime::{Sensitive, Settings};
use clew_store::Store;

use super::{
    banner::Keys,
    data_dir::{AGENT_TOKEN, DataDir, OPERATOR_TOKEN},
};

pub(super) fn operator_token(settings: &Settings, data_dir: &DataDir) -> Result<Sensitive> {
    if let Some(token) = &settings.operator_token {
        return Ok(token.clone());
    }
    let token = match data_dir.read_token(OPERATOR_TOKEN)? {
        Some(token) => token,
        None => data_dir.write_token(OPERATOR_TOKEN, Secret::generate())?,
    };
    Ok(token.expose().to_owned().into())
}

pub(super) async fn keys(store: Store, data_dir: &DataDir) -> Result<Keys> {
    let identity = Identity::new(store, None);
    let token = agent_token(&identity, data_dir).await?;
    Ok(Keys { token, owner: identity.invite_local_owner().await? })
}

/// The token in the data folder, or a new one if this database does not honour it.
async fn agent_token(identity: &Identity, data_dir: &DataDir) -> Result<Secret> {
    if let Some(token) = data_dir.read_token(AGENT_TOKEN)? {
        match identity.authenticate(token.expose(), None).await {
            Err(problem) if problem.code == Code::Unauthenticated => {
                tracing::warn!("{AGENT_TOKEN} is no longer valid, so it is replaced");
            }
            Err(problem) if problem.code == Code::TenantSuspended => return Ok(token),
            known => return Ok(known.map(|_| token)?),
        }
    }
    let token = Secret::generate();
    identity.enroll_local_agent(token.clone()).await?;
    data_dir.write_token(AGENT_TOKEN, token)
}
