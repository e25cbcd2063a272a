//! The installation's settings. Their defaults and meanings are in `reference.rs`.

use std::{
    env, fs,
    net::{IpAddr, Ipv4Addr, SocketAddr},
    num::NonZeroU32,
    path::{Path, PathBuf},
    time::Duration,
};

use clew_protocol::Quotas;
use clew_telemetry::{LogFilter, LogFormat};
use ipnet::IpNet;
use url::Url;

use crate::{
    sources::{Sensitive, SettingError, Sources},
    values::{Endpoint, List, Origins, PublicUrl},
};

const DEFAULT_LISTEN: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 8400);
const MIN_OPERATOR_TOKEN_LENGTH: usize = 16;

#[derive(Clone, Debug)]
pub struct Settings {
    /// Unset, each program has a default of its own.
    pub listen: Option<SocketAddr>,
    /// Unset, it is that of `listen`.
    pub public_url: Option<PublicUrl>,
    pub allowed_origins: Vec<String>,
    /// Proxies whose `X-Forwarded-For` is believed.
    pub trusted_proxies: Vec<IpNet>,
    pub database_url: Option<Sensitive>,
    pub migration_database_url: Option<Sensitive>,
    pub database_connections: u32,
    pub postgres_bin_dir: Option<PathBuf>,
    pub engines: Vec<Endpoint>,
    pub service_token: Option<Sensitive>,
    pub max_concurrent_calls: u32,
    pub call_timeout: Duration,
    pub header_timeout: Duration,
    pub shutdown_delay: Duration,
    pub shutdown_timeout: Duration,
    pub redis_url: Option<Sensitive>,
    pub redis_ca_file: Option<PathBuf>,
    pub operator_token: Option<Sensitive>,
    pub access_token_lifetime: Duration,
    /// How long a refresh token still answers after it has been replaced.
    pub refresh_grace: Duration,
    pub rate_limit_per_minute: u32,
    pub tenant_rate_limit_per_minute: u32,
    pub live_runs_per_tenant: u32,
    pub stored_bytes_per_tenant: u64,
    /// How long a process that has gone silent keeps what it had claimed.
    pub lease: Duration,
    /// How often a worker looks for audit records to seal.
    pub audit_seal_period: Duration,
    pub encryption_keys: Option<Sensitive>,
    /// The ids of keys that secrets are stored under, and that are gone for good.
    pub lost_key_ids: Vec<String>,
    /// Networks that outbound requests may reach although they are not public.
    pub outbound_allow: Vec<IpNet>,
    pub outbound_ca_file: Option<PathBuf>,
    pub telegram_api_url: Url,
    pub smtp_url: Option<Sensitive>,
    pub smtp_from: Option<String>,
    /// The wait before each further try of an event webhook.
    pub webhook_retries: Vec<Duration>,
    pub prompts_dir: Option<PathBuf>,
    pub log: LogFilter,
    pub log_format: LogFormat,
    pub metrics_listen: Option<SocketAddr>,
    /// `CLEW_` variables that are no setting, and unlike any. They may be a later release's.
    pub unknown_variables: Vec<String>,
}

impl Settings {
    pub fn load(file: Option<&Path>) -> Result<Self, SettingError> {
        let read = |path: &Path| {
            fs::read_to_string(path).map_err(|cause| SettingError::Unreadable {
                named_by: "--config".into(),
                path: path.into(),
                cause,
            })
        };
        let toml = file.map(read).transpose()?.unwrap_or_default();
        let environment = env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        Self::read(Sources::new(environment.collect(), &toml)?)
    }

    pub fn public_url(&self) -> Result<PublicUrl, SettingError> {
        let of_listener = || PublicUrl::of_listener(self.listen.unwrap_or(DEFAULT_LISTEN));
        let url = self.public_url.clone().map_or_else(of_listener, Ok);
        url.map_err(|reason| SettingError::Invalid { name: "CLEW_PUBLIC_URL".into(), reason })
    }

    /// Those of a tenant for which the operator has changed none.
    pub fn quotas(&self) -> Quotas {
        Quotas {
            calls_per_minute: self.tenant_rate_limit_per_minute,
            credential_calls_per_minute: self.rate_limit_per_minute,
            live_runs: self.live_runs_per_tenant,
            stored_bytes: self.stored_bytes_per_tenant,
            ..Quotas::default()
        }
    }

    fn read(mut from: Sources) -> Result<Self, SettingError> {
        let settings = Self {
            listen: from.get("listen")?,
            public_url: from.get("public_url")?,
            allowed_origins: from.value::<Origins>("allowed_origins")?.0,
            trusted_proxies: from.value::<List<_>>("trusted_proxies")?.0,
            database_url: from.secret("database_url")?,
            migration_database_url: from.secret("migration_database_url")?,
            database_connections: from.value::<NonZeroU32>("database_connections")?.get(),
            postgres_bin_dir: from.get("postgres_bin_dir")?,
            engines: from.value::<List<_>>("engines")?.0,
            service_token: from.secret("service_token")?,
            max_concurrent_calls: from.value::<NonZeroU32>("max_concurrent_calls")?.get(),
            call_timeout: seconds(from.value::<NonZeroU32>("call_timeout_seconds")?.get()),
            header_timeout: seconds(from.value::<NonZeroU32>("header_timeout_seconds")?.get()),
            shutdown_delay: seconds(from.value("shutdown_delay_seconds")?),
            shutdown_timeout: seconds(from.value("shutdown_timeout_seconds")?),
            redis_url: from.secret("redis_url")?,
            redis_ca_file: from.get("redis_ca_file")?,
            operator_token: from.secret("operator_token")?,
            rate_limit_per_minute: from.value("rate_limit_per_minute")?,
            access_token_lifetime: seconds(
                from.value::<NonZeroU32>("oauth_access_token_seconds")?.get(),
            ),
            refresh_grace: seconds(from.value("oauth_refresh_grace_seconds")?),
            tenant_rate_limit_per_minute: from.value("tenant_rate_limit_per_minute")?,
            live_runs_per_tenant: from.value("live_runs_per_tenant")?,
            stored_bytes_per_tenant: from.value("stored_bytes_per_tenant")?,
            lease: seconds(from.value::<NonZeroU32>("lease_seconds")?.get()),
            audit_seal_period: seconds(from.value::<NonZeroU32>("audit_seal_seconds")?.get()),
            encryption_keys: from.secret("encryption_keys")?,
            lost_key_ids: from.value::<List<_>>("lost_key_ids")?.0,
            outbound_allow: from.value::<List<_>>("outbound_allow")?.0,
            outbound_ca_file: from.get("outbound_ca_file")?,
            telegram_api_url: from.value::<PublicUrl>("telegram_api_url")?.0,
            smtp_url: from.secret("smtp_url")?,
            smtp_from: from.get("smtp_from")?,
            webhook_retries: from
                .value::<List<_>>("webhook_retry_seconds")?
                .0
                .into_iter()
                .map(seconds)
                .collect(),
            prompts_dir: from.get("prompts_dir")?,
            log: from.value("log")?,
            log_format: from.value("log_format")?,
            metrics_listen: from.get("metrics_listen")?,
            unknown_variables: from.unknown_variables()?,
        };
        from.finish()?;
        if settings.public_url.as_ref().is_some_and(|url| url.0.path() != "/") {
            return Err(SettingError::Invalid {
                name: "CLEW_PUBLIC_URL".into(),
                reason: "it must have no path, since OAuth clients look under /.well-known".into(),
            });
        }
        if settings
            .operator_token
            .as_ref()
            .is_some_and(|token| token.expose().len() < MIN_OPERATOR_TOKEN_LENGTH)
        {
            return Err(SettingError::Invalid {
                name: "CLEW_OPERATOR_TOKEN".into(),
                reason: format!("it must be at least {MIN_OPERATOR_TOKEN_LENGTH} characters long"),
            });
        }
        Ok(settings)
    }
}

fn seconds(count: u32) -> Duration {
    Duration::from_secs(count.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(environment: &[(&str, &str)], toml: &str) -> Result<Settings, String> {
        let environment = environment.iter().map(|&(name, value)| (name.into(), value.into()));
        Sources::new(environment.collect(), toml)
            .and_then(Settings::read)
            .map_err(|error| error.to_string())
    }

    #[test]
    fn a_variable_outranks_the_file_which_outranks_the_default() {
        let toml =
            "rate_limit_per_minute = 5\nlog = 'debug'\nallowed_origins = ['https://A.example/']";
        let settings =
            read(&[("CLEW_RATE_LIMIT_PER_MINUTE", "0"), ("CLEW_LOG", "")], toml).unwrap();
        assert_eq!(settings.rate_limit_per_minute, 0);
        assert_eq!(settings.log, "debug".parse().unwrap());
        assert_eq!(settings.allowed_origins, ["https://a.example"]);
        assert_eq!(settings.tenant_rate_limit_per_minute, 60_000);
    }

    #[test]
    fn a_secret_is_read_from_a_file_and_never_printed() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, "postgres://clew:hunter2@db/clew\r\n").unwrap();
        let path = file.path().to_str().unwrap();
        let settings = read(&[("CLEW_DATABASE_URL_FILE", path)], "database_url = 'other'").unwrap();

        assert_eq!(
            settings.database_url.as_ref().unwrap().expose(),
            "postgres://clew:hunter2@db/clew"
        );
        assert!(!format!("{settings:?}").contains("hunter2"));
        let error = read(&[], "log = 'info'\ndatabase_url = 'hunter2").unwrap_err();
        assert!(error.contains("line 2") && !error.contains("hunter2"), "{error}");
    }

    #[test]
    fn the_reference_has_just_what_is_read() {
        let unknown = |name: &str| read(&[(name, "")], "").unwrap().unknown_variables;
        assert_eq!(unknown("CLEW_COLOUR"), ["CLEW_COLOUR"]);
        assert!(unknown("CLEW_DATA_DIR").is_empty());
        assert_eq!(read(&[], "").unwrap().quotas(), Quotas::default());
        for setting in crate::reference::SETTINGS {
            // Only a setting that is read can find fault with its value.
            let file = if setting.is_secret() { "_file" } else { "" };
            let error = read(&[], &format!("{}{file} = 0.5", setting.key)).unwrap_err();
            assert!(error.contains("expected text"), "{error}");
        }
    }

    #[test]
    fn a_bad_setting_is_named() {
        let cases: [(&[_], _, _); 10] = [
            (
                &[("CLEW_RATE_LIMIT_PER_MINUTE", "lots")],
                "",
                "CLEW_RATE_LIMIT_PER_MINUTE is not valid",
            ),
            (&[("CLEW_PUBLIC_URL", "clew.example.com")], "", "such as https://"),
            (&[("CLEW_PUBLIC_URL", "https://example.com/clew")], "", "no path"),
            (&[("CLEW_OPERATOR_TOKEN", "short")], "", "at least 16"),
            (&[("CLEW_DATABASE_URL", "a"), ("CLEW_DATABASE_URL_FILE", "b")], "", "remove one"),
            (&[("CLEW_DATABSE_URL", "a")], "", "did you mean CLEW_DATABASE_URL?"),
            (&[("CLEW_REDIS_URI_FILE", "a")], "", "did you mean CLEW_REDIS_URL_FILE?"),
            (&[("CLEW_PUBLIC_URL_FILE", "a")], "", "did you mean CLEW_PUBLIC_URL?"),
            (&[("CLEW_LOG", "inof")], "", "'inof' is not"),
            (&[], "databse_url = 'x'", "unknown key `databse_url`"),
        ];
        for (environment, toml, expected) in cases {
            let error = read(environment, toml).unwrap_err();
            assert!(error.contains(expected), "{error}");
        }
    }
}
