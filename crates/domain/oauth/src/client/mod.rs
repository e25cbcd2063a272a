//! Clients: those that registered here, and those named by the URL of a metadata document.

mod assertion;
mod authenticate;
mod document;
mod known;
mod register;

use std::net::IpAddr;

use uuid::Uuid;

pub(crate) use self::{
    authenticate::{Caller, ClientProof},
    document::Documents,
    known::{AUTH_METHODS, Client, GRANT_TYPES},
};
use crate::{AuthorizationServer, Fault, error::Result};

impl AuthorizationServer {
    pub(crate) async fn client(&self, id: &str, address: Option<IpAddr>) -> Result<Client> {
        if id.starts_with("https://") {
            return self.documents.client(id, address).await;
        }
        let row = match id.parse::<Uuid>() {
            Ok(uuid) if uuid.to_string() == id => self.store.find_oauth_client(uuid).await?,
            _ => None,
        };
        let unknown = "This `client_id` is unknown. The application must register again.";
        let row = row.ok_or_else(|| Fault::InvalidClient.because(unknown))?;
        let metadata =
            serde_json::from_str(&row.metadata).map_err(clew_protocol::Problem::internal)?;
        Ok(Client::new(id, metadata, row.secret_hash))
    }
}
