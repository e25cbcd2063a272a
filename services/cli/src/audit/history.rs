//! One tenant's audit history on a server.

use clew_rest::Client;
use reqwest::RequestBuilder;

/// One tenant's history, on a server.
pub(crate) struct History<'a> {
    pub(crate) client: Client,
    pub(super) tenant: Option<&'a str>,
}

impl History<'_> {
    pub(crate) fn get(&self, path: &[&str]) -> RequestBuilder {
        match self.tenant {
            Some(tenant) => self.client.get(&[&["tenants", tenant, "audit"], path].concat()),
            None => self.client.get(&[&["audit"], path].concat()),
        }
    }
}
