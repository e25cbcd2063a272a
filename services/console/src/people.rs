//! People are shown by their names. A page that has only handles looks those up.

use std::collections::HashMap;

use clew_protocol::Result;

use crate::console::Console;

/// Each handle's name.
pub(crate) struct People(HashMap<String, String>);

impl People {
    pub(crate) async fn named(console: &Console, handles: Vec<&String>) -> Result<Self> {
        let handles: Vec<_> = handles.into_iter().cloned().collect();
        let names = match handles.is_empty() {
            true => Vec::new(),
            false => console.edge.accounts.names(&console.permit()?, &handles).await?,
        };
        Ok(Self(names.into_iter().collect()))
    }

    /// With the handle too, since anybody can choose any name.
    pub(crate) fn one(&self, handle: &str) -> String {
        match self.0.get(handle) {
            // The marks keep a name that is written from the right from turning the line round.
            Some(name) if name != handle => format!("\u{2068}{name}\u{2069} ({handle})"),
            _ => handle.into(),
        }
    }

    pub(crate) fn all(&self, handles: &[String]) -> String {
        handles.iter().map(|handle| self.one(handle)).collect::<Vec<_>>().join(", ")
    }
}
