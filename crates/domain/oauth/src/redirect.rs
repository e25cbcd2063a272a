//! Where a client may have a browser sent.

use clew_runtime::is_loopback;
use url::Url;

const MAX_BYTES: usize = 2048;
/// These run or read something in the browser, or are no application's own.
const FORBIDDEN_SCHEMES: &[&str] = &[
    "about",
    "blob",
    "data",
    "file",
    "filesystem",
    "ftp",
    "intent",
    "jar",
    "javascript",
    "vbscript",
    "view-source",
    "ws",
    "wss",
];

/// HTTPS, HTTP to loopback, or an application's own scheme.
#[derive(Clone, Debug)]
pub(crate) struct RedirectUri {
    text: String,
    url: Url,
}

impl RedirectUri {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        if text.len() > MAX_BYTES || text.contains(|c: char| c.is_control() || c.is_whitespace()) {
            return None;
        }
        let url = Url::parse(text).ok()?;
        let has_fit_scheme = match url.scheme() {
            "http" => is_loopback(&url),
            scheme => !FORBIDDEN_SCHEMES.contains(&scheme) && !url.cannot_be_a_base(),
        };
        let is_plain =
            url.fragment().is_none() && url.username().is_empty() && url.password().is_none();
        (has_fit_scheme && is_plain).then(|| Self { text: text.into(), url })
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.text
    }

    /// Exactly this one, but on any port of loopback: an application takes whichever is free.
    pub(crate) fn admits(&self, asked: &Self) -> bool {
        let portless = |uri: &Self| {
            let mut url = uri.url.clone();
            url.set_port(None).ok().map(|()| url)
        };
        self.text == asked.text
            || (self.url.scheme() == "http" && portless(self) == portless(asked))
    }

    /// Whether it leads to the person's own device, where any program could be waiting.
    pub(crate) fn is_local(&self) -> bool {
        self.url.scheme() != "https" || is_loopback(&self.url)
    }

    /// What the person is shown. An application's scheme decides where it leads, not its host.
    pub(crate) fn destination(&self) -> String {
        match self.url.scheme() {
            "http" | "https" => self.url.host_str().unwrap_or_default().into(),
            scheme => format!("{scheme}://{}", self.url.host_str().unwrap_or_default()),
        }
    }

    pub(crate) fn with<'a>(&self, params: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
        let mut url = self.url.clone();
        url.query_pairs_mut().extend_pairs(params);
        url.into()
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn admits(registered: &str, asked: &str) -> bool {
        let registered = RedirectUri::parse(registered).unwrap();
        RedirectUri::parse(asked).is_some_and(|asked| registered.admits(&asked))
    }

    #[test]
    fn only_a_loopback_port_may_differ() {
        assert!(admits("http://localhost/callback", "http://localhost:58135/callback"));
        assert!(admits("http://[::1]:1/cb", "http://[::1]:2/cb"));
        for (registered, asked) in [
            ("http://localhost/callback", "http://127.0.0.1/callback"),
            ("http://localhost/callback", "http://localhost:1/callback?next=a"),
            ("http://localhost/callback", "http://localhost:1@example.com/callback"),
            ("https://app.example/cb", "https://app.example:8443/cb"),
            ("https://app.example/cb", "https://app.example/cb/"),
            ("https://app.example/cb", "https://APP.example/cb"),
        ] {
            assert!(!admits(registered, asked), "{asked}");
        }
    }

    #[test]
    fn what_a_browser_would_run_is_refused() {
        for text in ["cursor://anysphere.cursor-mcp/oauth/callback", "com.example.app:/cb"] {
            assert!(RedirectUri::parse(text).is_some(), "{text}");
        }
        for text in [
            "JavaScript://%0aalert(1)",
            "java\tscript://a",
            "data:text/html,a",
            "file:///etc/hosts",
            "http://app.example/cb",
            "http://localhost.example/cb",
            "https://app.example/cb#a",
            "/cb",
        ] {
            assert!(RedirectUri::parse(text).is_none(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn whatever_is_admitted_leads_to_the_registered_host(
            rest in r"(:[0-9]{1,4})?[@.\\/#?:a]{0,3}(example\.com)?/cb",
            state in ".*",
        ) {
            let registered = RedirectUri::parse("http://localhost/cb").unwrap();
            let asked = RedirectUri::parse(&format!("http://localhost{rest}"));
            if let Some(asked) = asked.filter(|asked| registered.admits(asked)) {
                let sent = Url::parse(&asked.with([("state", &*state)])).unwrap();
                prop_assert_eq!((sent.host_str(), sent.path()), (Some("localhost"), "/cb"));
                let pairs: Vec<_> = sent.query_pairs().into_owned().collect();
                prop_assert_eq!(pairs, [("state".to_owned(), state)]);
            }
        }
    }
}
