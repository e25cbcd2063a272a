//! What an access token can be for (RFC 8707).

use url::Url;

use crate::{Fault, Params, error::Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource {
    Mcp,
    Rest,
}

pub(crate) struct Resources {
    origin: String,
    mcp: String,
    rest: String,
}

impl Resources {
    pub(crate) fn of(origin: &str) -> Self {
        Self {
            mcp: format!("{origin}/mcp"),
            rest: format!("{origin}/api/v1"),
            origin: origin.into(),
        }
    }

    pub(crate) fn url(&self, resource: Resource) -> &str {
        match resource {
            Resource::Mcp => &self.mcp,
            Resource::Rest => &self.rest,
        }
    }

    /// The URLs that a request names, in their own spelling. There may be none.
    pub(crate) fn named_in(&self, params: &Params) -> Result<Vec<String>> {
        let mut urls =
            params.all("resource").map(|text| self.find(text)).collect::<Result<Vec<_>>>()?;
        urls.sort();
        urls.dedup();
        Ok(urls)
    }

    fn find(&self, text: &str) -> Result<String> {
        let url = Url::parse(text).map(String::from).unwrap_or_default();
        match url.strip_suffix('/').unwrap_or(&url) {
            // Some MCP clients name the server, and not its endpoint.
            url if url == self.mcp || url == self.origin => Ok(self.mcp.clone()),
            url if url == self.rest => Ok(self.rest.clone()),
            _ => Err(Fault::InvalidTarget
                .because(format!("`resource` must be {} or {}.", self.mcp, self.rest))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_resource_has_several_spellings_and_no_near_misses() {
        let resources = Resources::of("https://clew.example");
        for text in
            ["HTTPS://Clew.Example/mcp", "https://clew.example:443/mcp/", "https://clew.example"]
        {
            assert_eq!(resources.find(text).unwrap(), "https://clew.example/mcp");
        }
        for path in ["/MCP", "/mcp#a", "/mcp?a", "/mcp/a", ".org/mcp", ":8443/mcp"] {
            assert!(resources.find(&format!("https://clew.example{path}")).is_err(), "{path}");
        }
    }
}
