//! The one way out. A name is resolved here, once, and only the addresses that pass the check are
//! connected to. So it cannot resolve one way for the check and another for the connection.

mod address;
mod http;

use std::{
    net::{IpAddr, SocketAddr},
    path::Path,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, ensure};
use clew_protocol::{Problem, Result};
use clew_runtime::Settings;
use futures_util::future::select_ok;
use tokio::{
    net::{TcpStream, lookup_host},
    time::{Instant, sleep, timeout_at},
};
use tokio_rustls::{
    TlsConnector,
    rustls::{
        ClientConfig, RootCertStore,
        crypto::ring,
        pki_types::{CertificateDer, pem::PemObject},
    },
};
use url::{Host, Url};

use self::address::Guard;
pub(crate) use self::http::{Answer, Post};
use crate::{
    SendError,
    error::{ADDRESS_REFUSED, TIMEOUT, UNREACHABLE},
};

/// For all of one delivery, from looking up the name to the end of the answer.
pub(crate) const TIME_LIMIT: Duration = Duration::from_secs(15);
/// The head start that each of a name's addresses has on the next (RFC 8305).
const STAGGER: Duration = Duration::from_millis(250);
const MAX_ADDRESSES: usize = 16;
const MAX_URL_CHARS: usize = 2048;

pub(crate) struct Outbound {
    guard: Guard,
    tls: TlsConnector,
    /// Authorities that the operator trusts, besides the public ones.
    pub(crate) private_roots: Vec<CertificateDer<'static>>,
}

impl Outbound {
    pub(crate) fn open(settings: &Settings) -> anyhow::Result<Self> {
        let unusable = "CLEW_OUTBOUND_CA_FILE must name a PEM file of certificates";
        let private_roots = settings.outbound_ca_file.as_deref().map(read_certificates);
        let private_roots = private_roots.transpose().context(unusable)?.unwrap_or_default();
        let mut roots = RootCertStore { roots: webpki_roots::TLS_SERVER_ROOTS.to_vec() };
        for root in &private_roots {
            roots.add(root.clone()).context(unusable)?;
        }
        #[expect(
            deprecated,
            reason = "ring serves the database's TLS too, and one provider is enough"
        )]
        let provider = Arc::new(ring::default_provider());
        let tls = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        let guard = Guard { allowed: settings.outbound_allow.clone() };
        Ok(Self { guard, tls: Arc::new(tls).into(), private_roots })
    }

    /// Refuses early a URL that could never be posted to. A name is checked at each connection.
    pub(crate) fn check_url(&self, text: &str) -> Result<Url> {
        Problem::check_length("url", text, MAX_URL_CHARS)?;
        let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| {
            Problem::invalid("`url` must be an HTTP URL, such as https://example.com/hooks/clew.")
        })?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err(Problem::invalid("`url` has a user name or a password. Remove them."));
        }
        match url.host().and_then(|host| literal(&host.to_owned())) {
            Some(address) if !self.guard.admits(address) => Err(Problem::invalid(
                "`url` names an address that is not public. Use a public one, or ask the operator \
                 to add it to CLEW_OUTBOUND_ALLOW.",
            )),
            _ => Ok(url),
        }
    }

    /// If this fails, nothing was sent.
    async fn connect(
        &self,
        host: &Host,
        port: u16,
        deadline: Instant,
    ) -> Result<TcpStream, SendError> {
        let connect = async {
            let addresses = self.resolve(host, port).await?;
            let tries = addresses.into_iter().zip(0..).map(|(address, place)| {
                Box::pin(async move {
                    if place > 0 {
                        sleep(STAGGER * place).await;
                    }
                    TcpStream::connect(address).await
                })
            });
            let (stream, _) = select_ok(tries).await.map_err(|error| {
                SendError::new(UNREACHABLE, format!("Cannot connect: {}.", error.kind()))
            })?;
            // Without it, a request only takes longer.
            stream.set_nodelay(true).ok();
            Ok(stream)
        };
        timeout_at(deadline, connect)
            .await
            .map_err(|_| SendError::new(UNREACHABLE, "Cannot connect: timed out."))?
    }

    /// The host's admitted addresses, of which there is at least one.
    pub(crate) async fn resolve(
        &self,
        host: &Host,
        port: u16,
    ) -> Result<Vec<SocketAddr>, SendError> {
        let found: Vec<_> = match literal(host) {
            Some(address) => vec![(address, port).into()],
            None => lookup_host((host.to_string(), port))
                .await
                .map_err(|_| SendError::new(UNREACHABLE, "The host's name does not resolve."))?
                .collect(),
        };
        let admitted = found.into_iter().filter(|address| self.guard.admits(address.ip()));
        let admitted: Vec<_> = admitted.take(MAX_ADDRESSES).collect();
        if admitted.is_empty() {
            let message = "The host has no public address. The operator can allow others with \
                           CLEW_OUTBOUND_ALLOW.";
            return Err(SendError::new(ADDRESS_REFUSED, message));
        }
        Ok(admitted)
    }
}

/// Bounds an exchange that may have an effect before it ends.
pub(crate) async fn answered_by<T>(
    deadline: Instant,
    exchange: impl Future<Output = Result<T, SendError>>,
) -> Result<T, SendError> {
    timeout_at(deadline, exchange).await.map_err(|_| {
        SendError::new(TIMEOUT, "No answer came in time. The message may have arrived.")
    })?
}

/// The host as a certificate names it: an IPv6 address has no brackets.
pub(crate) fn tls_name(host: &Host) -> String {
    literal(host).map_or_else(|| host.to_string(), |address| address.to_string())
}

fn literal(host: &Host) -> Option<IpAddr> {
    match *host {
        Host::Domain(_) => None,
        Host::Ipv4(address) => Some(address.into()),
        Host::Ipv6(address) => Some(address.into()),
    }
}

fn read_certificates(path: &Path) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let certificates = CertificateDer::pem_file_iter(path)?.collect::<Result<Vec<_>, _>>()?;
    ensure!(!certificates.is_empty(), "{} holds none", path.display());
    Ok(certificates)
}
