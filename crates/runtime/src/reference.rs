//! Each setting's default and meaning. The defaults that the programs use are these, and
//! `docs/settings-reference.md` is printed from here.

use self::Kind::{Optional, Secret, Value};

pub(crate) struct Setting {
    pub(crate) key: &'static str,
    kind: Kind,
    meaning: &'static str,
}

enum Kind {
    /// With its default, as its variable would spell it.
    Value(&'static str),
    /// With words for what holds if it is unset.
    Optional(&'static str),
    /// The same, and it may be read from a file.
    Secret(&'static str),
}

/// Variables that stand for options of the command line.
const OPTIONS: [&str; 5] = ["CONFIG", "DATA_DIR", "SERVER", "TOKEN", "TOKEN_FILE"];

pub(crate) const SETTINGS: &[Setting] = &[
    setting(
        "listen",
        Optional("`127.0.0.1:8400`; port 8410 for an engine, 8420 for a worker"),
        "The listener. It speaks plain HTTP, so put TLS in front of a public one.",
    ),
    setting(
        "public_url",
        Optional("The gateway's listener"),
        "Where clients reach Clew: an origin, with no path. It is the OAuth issuer. Engines and \
         workers put it in links, and take it for `http://127.0.0.1:8400` if it is unset.",
    ),
    setting(
        "allowed_origins",
        Optional(""),
        "Further `Origin` values that may call `/mcp`, separated by commas",
    ),
    setting(
        "trusted_proxies",
        Optional(""),
        "Networks of the reverse proxies whose `X-Forwarded-For` is believed",
    ),
    setting(
        "oauth_access_token_seconds",
        Value("900"),
        "How long an [access token](oauth.md#tokens) lasts",
    ),
    setting(
        "oauth_refresh_grace_seconds",
        Value("600"),
        "How long a used refresh token may be repeated",
    ),
    setting("database_url", Secret("A private one"), "PostgreSQL"),
    setting(
        "migration_database_url",
        Secret("`CLEW_DATABASE_URL`"),
        "PostgreSQL, as the schema's owner",
    ),
    setting(
        "database_connections",
        Value("8"),
        "The pool's size. One tenant gets half at most. Two more are kept for committing steps.",
    ),
    setting(
        "postgres_bin_dir",
        Optional("`PATH`, then the usual folders"),
        "Where `postgres` and `initdb` are",
    ),
    setting(
        "redis_url",
        Secret("A private one, or none"),
        "Redis 7 or Valkey, as `redis://`, `rediss://` (TLS) or `redis+unix://`",
    ),
    setting(
        "redis_ca_file",
        Optional("The public authorities"),
        "A PEM file of the authorities that may vouch for Redis",
    ),
    setting(
        "engines",
        Optional(""),
        "Where a gateway finds engines: `host:port`, separated by commas",
    ),
    setting(
        "service_token",
        Secret(""),
        "By which engines know gateways: at least 16 characters. Of several, separated by \
         commas, the first is sent and all are accepted.",
    ),
    setting(
        "max_concurrent_calls",
        Value("1024"),
        "Calls in progress in one gateway or engine. One tenant gets half at most.",
    ),
    setting(
        "call_timeout_seconds",
        Value("120"),
        "How long a gateway waits for an engine's answer",
    ),
    setting(
        "header_timeout_seconds",
        Value("75"),
        "How long a connection may take to send its next request's headers",
    ),
    setting(
        "shutdown_delay_seconds",
        Value("0"),
        "How long a stopping service goes on taking calls while it reports that it is not ready",
    ),
    setting("shutdown_timeout_seconds", Value("60"), "How long it then has to finish its work"),
    setting("operator_token", Secret("From the data folder"), "At least 16 characters"),
    setting(
        "rate_limit_per_minute",
        Value("1000"),
        "Calls by one credential, unless its tenant has [a quota of its \
         own](tenants.md#quotas), as with the next two. 0 turns all rate limits off.",
    ),
    setting(
        "tenant_rate_limit_per_minute",
        Value("60000"),
        "Calls by one tenant. 0 turns this limit off.",
    ),
    setting(
        "live_runs_per_tenant",
        Value("100000"),
        "Runs that have not ended. Starts made at the same moment may pass it slightly.",
    ),
    setting(
        "stored_bytes_per_tenant",
        Value("53687091200"),
        "All that a tenant [stores](tenants.md#storage), unless it has a quota of its own. The \
         default is 50 GiB, and 0 is no limit.",
    ),
    setting(
        "lease_seconds",
        Value("30"),
        "How long a process that has gone silent keeps what it had claimed",
    ),
    setting(
        "audit_seal_seconds",
        Value("10"),
        "How often a worker looks for [audit records to seal](audit.md#verifying), and for \
         tenants to weigh or erase",
    ),
    setting(
        "encryption_keys",
        Secret("From the data folder"),
        "Keys of 64 hex digits, newest first, separated by commas. They [encrypt stored \
         secrets](notifications.md#secrets).",
    ),
    setting(
        "lost_key_ids",
        Optional(""),
        "The ids of encryption keys that are [lost for good](notifications.md#a-lost-key), \
         separated by commas. Clew then starts without them.",
    ),
    setting(
        "outbound_allow",
        Optional(""),
        "Networks that [outbound requests](notifications.md#the-address-rule) may reach \
         although they are not public, such as `10.1.0.0/16,127.0.0.1/32`",
    ),
    setting(
        "outbound_ca_file",
        Optional(""),
        "A PEM file of authorities that outbound requests trust, besides the public ones",
    ),
    setting("telegram_api_url", Value("https://api.telegram.org"), "The Bot API"),
    setting("smtp_url", Secret(""), "The [mail relay](notifications.md#email)"),
    setting("smtp_from", Optional(""), "The sender of email, such as `Clew <clew@example.com>`"),
    setting(
        "webhook_retry_seconds",
        Value("5,300,1800,7200,18000,36000,50400,72000,86400"),
        "The wait before each [further try](webhooks.md#retries) of an event",
    ),
    setting(
        "prompts_dir",
        Optional(""),
        "A folder of the installation's own [prompts](settings.md#prompts)",
    ),
    setting("log", Value("info"), "A level, or directives such as `info,sqlx=debug`"),
    setting(
        "log_format",
        Value("auto"),
        "`json`, `text`, or `auto`: text on a terminal, and otherwise JSON",
    ),
    setting(
        "metrics_listen",
        Optional("None"),
        "Where to serve [`/metrics`](monitoring.md#metrics), such as `0.0.0.0:9464`. It asks \
         for no credential, so keep it internal.",
    ),
];

const fn setting(key: &'static str, kind: Kind, meaning: &'static str) -> Setting {
    Setting { key, kind, meaning }
}

impl Setting {
    pub(crate) fn is_secret(&self) -> bool {
        matches!(self.kind, Secret(_))
    }

    fn variable(&self) -> String {
        format!("CLEW_{}", self.key.to_uppercase())
    }

    fn row(&self) -> String {
        let mark = if self.is_secret() { " †" } else { "" };
        let default = match self.kind {
            Value(text) => format!("`{text}`"),
            Optional(words) | Secret(words) => words.into(),
        };
        format!("| `{}`{mark} | {default} | {} |\n", self.variable(), self.meaning)
    }
}

pub(crate) fn default_of(key: &str) -> &'static str {
    match SETTINGS.iter().find(|setting| setting.key == key) {
        Some(Setting { kind: Value(text), .. }) => text,
        _ => "",
    }
}

/// Every variable that one of Clew's programs reads.
pub(crate) fn variables() -> Vec<String> {
    let secrets = SETTINGS.iter().filter(|setting| setting.is_secret());
    let files = secrets.map(|secret| secret.variable() + "_FILE");
    let options = OPTIONS.map(|option| format!("CLEW_{option}"));
    SETTINGS.iter().map(Setting::variable).chain(files).chain(options).collect()
}

/// As a page of Markdown.
pub fn settings_reference() -> String {
    let rows: String = SETTINGS.iter().map(Setting::row).collect();
    format!(
        "# Settings reference\n\n\
         `clew settings` prints this page. [Configuration](configuration.md#settings) says how to \
         give a setting.\nA secret (†) may be read from the file that `CLEW_…_FILE` names.\n\n\
         | Variable | Default | Meaning |\n|---|---|---|\n{rows}"
    )
}

#[test]
fn the_manual_has_the_reference() {
    let manual = include_str!("../../../docs/settings-reference.md");
    assert!(manual == settings_reference(), "run `clew settings > docs/settings-reference.md`");
}
