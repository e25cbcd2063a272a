//! Where a request comes from.

use std::net::IpAddr;

use axum::http::{HeaderMap, request::Parts};
use clew_runtime::Peer;
use ipnet::IpNet;

use crate::Edge;

impl Edge {
    pub fn source_of(&self, request: &Parts) -> Option<IpAddr> {
        let Peer(peer) = *request.extensions.get()?;
        Some(client_behind(peer, &request.headers, &self.trusted_proxies))
    }
}

/// Each proxy appends its own peer to `X-Forwarded-For`. So the header is read from the end, and
/// only as far as trusted proxies wrote it: the rest is whatever the client chose to send.
fn client_behind(peer: IpAddr, headers: &HeaderMap, proxies: &[IpNet]) -> IpAddr {
    let lines = headers.get_all("x-forwarded-for").iter().rev();
    let mut hops = lines.flat_map(|line| line.to_str().unwrap_or_default().rsplit(','));
    let mut client = peer.to_canonical();
    while proxies.iter().any(|network| network.contains(&client))
        && let Some(Ok(hop)) = hops.next().map(|hop| hop.trim().parse::<IpAddr>())
    {
        client = hop.to_canonical();
    }
    client
}

#[cfg(test)]
mod tests {
    use super::*;

    fn client(peer: &str, forwarded: &[&str]) -> String {
        let mut headers = HeaderMap::new();
        for line in forwarded {
            headers.append("x-forwarded-for", line.parse().unwrap());
        }
        client_behind(peer.parse().unwrap(), &headers, &["10.0.0.0/8".parse().unwrap()]).to_string()
    }

    #[test]
    fn only_trusted_proxies_are_believed() {
        assert_eq!(client("192.0.2.1", &["198.51.100.1"]), "192.0.2.1");
        assert_eq!(client("::ffff:10.0.0.1", &["198.51.100.1, 192.0.2.1"]), "192.0.2.1");
        assert_eq!(client("10.0.0.1", &["198.51.100.1, 192.0.2.1", "10.0.0.2"]), "192.0.2.1");
        assert_eq!(client("10.0.0.1", &["192.0.2.1, unknown"]), "10.0.0.1");
        assert_eq!(client("10.0.0.1", &[]), "10.0.0.1");
    }
}
