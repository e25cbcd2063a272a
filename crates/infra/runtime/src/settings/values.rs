//! The kinds of value that settings have.

use std::{
    fmt,
    net::{Ipv4Addr, SocketAddr},
    str::FromStr,
};

use url::{Host, Url};

/// Items separated by commas.
pub(crate) struct List<T>(pub(crate) Vec<T>);

impl<T: FromStr<Err: fmt::Display>> FromStr for List<T> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = |item: &str| item.parse().map_err(|error| format!("'{item}': {error}"));
        let items = text.split(',').map(str::trim).filter(|item| !item.is_empty());
        items.map(parse).collect::<Result<_, _>>().map(Self)
    }
}

/// Where clients reach the gateway. It prints with no trailing slash.
#[derive(Clone, Debug, derive_more::Display)]
#[display("{}", _0.as_str().trim_end_matches('/'))]
pub struct PublicUrl(pub(crate) Url);

impl PublicUrl {
    /// The URL by which this machine reaches a listener of its own.
    pub(crate) fn of_listener(mut address: SocketAddr) -> Result<Self, String> {
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        format!("http://{address}").parse()
    }

    /// As a browser would send it in `Origin`.
    pub fn origin(&self) -> String {
        self.0.origin().ascii_serialization()
    }

    pub fn is_https(&self) -> bool {
        self.0.scheme() == "https"
    }

    pub fn is_loopback(&self) -> bool {
        is_loopback(&self.0)
    }
}

/// Whether the URL names the machine of whoever uses it.
pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(ip)) => ip.is_loopback(),
        Some(Host::Ipv6(ip)) => ip.is_loopback(),
        None => false,
    }
}

impl FromStr for PublicUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_plain = |url: &Url| {
            matches!(url.scheme(), "http" | "https")
                && url.username().is_empty()
                && url.password().is_none()
                && url.query().is_none()
                && url.fragment().is_none()
        };
        let url = Url::parse(text).ok().filter(is_plain);
        url.map(Self).ok_or_else(|| "expected a URL such as https://clew.example.com".into())
    }
}

/// A comma-separated list. Not parsed as URLs, since desktop clients send schemes of their own.
pub(crate) struct Origins(pub(crate) Vec<String>);

impl FromStr for Origins {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let origin = |item: &str| match item.contains("://") {
            true => Ok(item.trim_end_matches('/').to_lowercase()),
            false => Err(format!("'{item}' is not an origin such as https://app.example.com")),
        };
        let items = text.split(',').map(str::trim).filter(|item| !item.is_empty());
        items.map(origin).collect::<Result<_, _>>().map(Self)
    }
}

/// A `host:port`, not yet resolved.
#[derive(Clone, Debug, derive_more::Display)]
pub struct Endpoint(String);

impl FromStr for Endpoint {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.rsplit_once(':') {
            Some((host, port)) if Host::parse(host).is_ok() && port.parse::<u16>().is_ok() => {
                Ok(Self(text.into()))
            }
            _ => Err("expected a host and a port, such as engines.internal:8410"),
        }
    }
}
