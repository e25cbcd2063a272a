//! The parameters of a query or a form, as RFC 6749 reads them.

use crate::{Fault, error::Result};

/// It has no `Debug`, since it holds secrets.
pub struct Params(Vec<(String, String)>);

impl Params {
    /// One with no value counts as left out.
    pub fn parse(encoded: &str) -> Self {
        let pairs = url::form_urlencoded::parse(encoded.as_bytes());
        Self(pairs.into_owned().filter(|(_, value)| !value.is_empty()).collect())
    }

    pub(crate) fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// A repeat is refused only if it says something else.
    pub(crate) fn get(&self, name: &str) -> Result<Option<&str>> {
        let mut values = self.all(name);
        match values.next() {
            Some(first) if values.any(|other| other != first) => {
                Err(Fault::InvalidRequest.because(format!("`{name}` is given more than once.")))
            }
            first => Ok(first),
        }
    }

    pub(crate) fn require(&self, name: &str) -> Result<&str> {
        self.get(name)?
            .ok_or_else(|| Fault::InvalidRequest.because(format!("`{name}` is missing.")))
    }
}
