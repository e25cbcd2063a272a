//! Which engines there are, and which of them a run prefers.

use std::{
    collections::BTreeSet,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    io,
    net::SocketAddr,
    sync::Arc,
    time::Duration,
};

use clew_runtime::Endpoint;
use futures_util::future::join_all;
use hyper::header::HeaderValue;
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};
use tokio_util::task::AbortOnDropHandle;

use crate::peer::Peer;

const RESOLVE_PERIOD: Duration = Duration::from_secs(2);
const RESOLVE_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) struct Directory {
    peers: watch::Receiver<Vec<Arc<Peer>>>,
    _resolver: AbortOnDropHandle<()>,
}

impl Directory {
    /// Each of `names` stands for all the addresses that it has at the time.
    pub(crate) fn follow<F>(
        names: &[Endpoint],
        authorization: HeaderValue,
        resolve: impl Fn(String) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = io::Result<Vec<SocketAddr>>> + Send,
    {
        let mut names: Vec<_> = names.iter().map(Name::new).collect();
        let (publish, peers) = watch::channel(Vec::new());
        let resolver = tokio::spawn(async move {
            loop {
                join_all(names.iter_mut().map(|name| name.refresh(resolve(name.text.clone()))))
                    .await;
                let addresses = names.iter().flat_map(|name| &name.addresses).copied().collect();
                publish.send_modify(|peers| reconcile(peers, addresses, &authorization));
                sleep(RESOLVE_PERIOD).await;
            }
        });
        Self { peers, _resolver: AbortOnDropHandle::new(resolver) }
    }

    /// The engines that are connected, best first.
    pub(crate) fn ranked(&self, affinity: u16) -> Vec<Arc<Peer>> {
        let mut peers = self.peers.borrow().clone();
        peers.retain(|peer| peer.health().is_some());
        // Cached, as an engine's health may change in the middle of the sort.
        peers.sort_by_cached_key(|peer| (peer.health(), rank(affinity, peer.address)));
        peers
    }
}

/// Rendezvous hashing: all gateways agree without talking, and an engine that comes or goes moves
/// only its own runs.
fn rank(affinity: u16, engine: SocketAddr) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one((affinity, engine))
}

/// An engine that stays keeps its connection.
fn reconcile(
    peers: &mut Vec<Arc<Peer>>,
    mut addresses: BTreeSet<SocketAddr>,
    authorization: &HeaderValue,
) {
    peers.retain(|peer| addresses.remove(&peer.address));
    let connect = |address| Arc::new(Peer::connect(address, authorization.clone()));
    peers.extend(addresses.into_iter().map(connect));
}

struct Name {
    text: String,
    addresses: Vec<SocketAddr>,
    is_failing: bool,
}

impl Name {
    fn new(endpoint: &Endpoint) -> Self {
        Self { text: endpoint.to_string(), addresses: Vec::new(), is_failing: false }
    }

    /// A name that cannot be resolved keeps its addresses: engines outlive an outage of DNS.
    async fn refresh(&mut self, answer: impl Future<Output = io::Result<Vec<SocketAddr>>>) {
        let answer = timeout(RESOLVE_TIMEOUT, answer).await.unwrap_or_else(|late| Err(late.into()));
        let was_failing = std::mem::replace(&mut self.is_failing, answer.is_err());
        match answer {
            Ok(addresses) => self.addresses = addresses,
            Err(_) if was_failing => {}
            Err(error) => tracing::warn!(name = self.text, %error, "cannot resolve CLEW_ENGINES"),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{future::ready, sync::Mutex};

    use tokio::net::TcpListener;

    use super::*;

    #[test]
    fn runs_spread_evenly_and_only_those_of_a_lost_engine_move() {
        let engines = [1, 2, 3].map(|port| SocketAddr::from(([127, 0, 0, 1], port)));
        let best =
            |among: &[SocketAddr], run| *among.iter().min_by_key(|e| rank(run, **e)).unwrap();
        for engine in engines {
            let runs = (0..3_000).filter(|run| best(&engines, *run) == engine).count();
            assert!((900..1_100).contains(&runs), "{runs}");
        }
        for run in (0..3_000).filter(|run| best(&engines, *run) != engines[2]) {
            assert_eq!(best(&engines[..2], run), best(&engines, run));
        }
    }

    #[tokio::test]
    async fn a_name_is_followed_as_it_changes_and_outlives_its_resolver() {
        let bind = async || TcpListener::bind("127.0.0.1:0").await.unwrap();
        let listeners = [bind().await, bind().await, bind().await];
        let [a, b, c] = listeners.each_ref().map(|listener| listener.local_addr().unwrap());
        let answers = Mutex::new([Ok(vec![a, b]), Ok(vec![b, c])].into_iter());
        let resolve = move |_| {
            ready(answers.lock().unwrap().next().unwrap_or(Err(io::ErrorKind::TimedOut.into())))
        };
        let token = HeaderValue::from_static("");
        let mut directory = Directory::follow(&["engines:8410".parse().unwrap()], token, resolve);

        for expected in [[a, b], [b, c], [b, c]] {
            directory.peers.changed().await.unwrap();
            let known: BTreeSet<_> = directory.peers.borrow().iter().map(|p| p.address).collect();
            assert_eq!(known, expected.into());
        }
    }
}
