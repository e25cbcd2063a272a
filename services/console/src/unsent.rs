//! A form that arrived after its sign-in had ended. It goes back to the browser whole, to be sent
//! again. Nothing of it is stored, since nobody is known to have sent it.

use askama::Template;

use crate::{cookies::Visitor, fields::Fields};

/// These are never written into a page, so they have to be typed again.
const SECRETS: [&str; 10] = [
    "botToken",
    "clientSecret",
    "credential",
    "current",
    "new",
    "on.secret",
    "password",
    "pin",
    "recoveryKey",
    "token",
];

/// Whoever knows the URL of a channel can post to it.
const CHANNEL_URL: &str = "url";

/// On any page.
pub(crate) fn is_secret(name: &str) -> bool {
    SECRETS.contains(&name) || name == CHANNEL_URL
}

#[derive(Template)]
#[template(path = "unsent.html")]
pub(crate) struct Unsent {
    pub(crate) visitor: Visitor,
    pub(crate) path: String,
    pub(crate) form: Fields,
    pub(crate) sender: Sender,
}

pub(crate) enum Sender {
    /// They can sign in at this page.
    SignedOut(&'static str),
    /// They have signed in anew since the form was shown, under this name.
    SignedIn(String),
}

pub(crate) enum Shown {
    Secret,
    Text,
    Hidden,
}

impl Unsent {
    fn fields(&self) -> impl Iterator<Item = (&str, &str, Shown)> {
        let is_channel = self.path.starts_with("/account/channels/");
        // Whoever sends it now has not been asked.
        self.form.pairs().filter(|(name, _)| !["csrf", "sure"].contains(name)).map(
            move |(name, value)| {
                let shown = match name {
                    _ if value.is_empty() => Shown::Hidden,
                    CHANNEL_URL if is_channel => Shown::Secret,
                    _ if SECRETS.contains(&name) => Shown::Secret,
                    _ if value.contains(char::is_whitespace) || !value.is_ascii() => Shown::Text,
                    _ => Shown::Hidden,
                };
                (name, value, shown)
            },
        )
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn each_password_field_of_the_console_is_known_as_a_secret() {
        let mut found = 0;
        for file in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/templates")).unwrap() {
            let page = fs::read_to_string(file.unwrap().path()).unwrap();
            for rest in page.split(r#"type="password" name=""#).skip(1) {
                let name = rest.split('"').next().unwrap();
                assert!(SECRETS.contains(&name) || name.starts_with("{{"), "add `{name}`");
                found += 1;
            }
        }
        assert!(found > 4);
    }
}
