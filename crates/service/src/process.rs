//! A serving process, from its settings to its exit.

use std::{
    io::{self, Write},
    net::{Ipv4Addr, SocketAddr},
};

use anyhow::{Context, Result};
use axum::Router;
use clew_runtime::{Settings, Shutdown};
use clew_store::Store;
use clew_telemetry::METRICS;
use tokio::{net::TcpListener, time::sleep};
use tokio_util::sync::CancellationToken;

use crate::{
    Args, Program, TraceExport, database, health,
    listener::{Connections, allow_many_connections},
    metrics::MetricsListener,
};

pub struct Process {
    pub settings: Settings,
    pub shutdown: Shutdown,
    pub address: SocketAddr,
    listener: TcpListener,
    metrics: MetricsListener,
    traces: Option<TraceExport>,
}

impl Process {
    /// Reads the settings, starts the telemetry, and takes the signals and the address.
    pub async fn start(program: Program, args: Args) -> Result<Self> {
        let mut settings = Settings::load(args.config.as_deref())?;
        clew_telemetry::init_logging(&settings.log, settings.log_format);
        for name in &settings.unknown_variables {
            tracing::warn!("{name} is no setting, and is ignored; `clew settings` lists them");
        }
        METRICS.identify(program.name, env!("CARGO_PKG_VERSION"));
        let traces = TraceExport::start(program.name)?;
        let shutdown = Shutdown::listen()?;
        allow_many_connections();
        let default = settings.listen.unwrap_or((Ipv4Addr::LOCALHOST, program.port).into());
        let wanted = args.listen.unwrap_or_else(|| default.to_string());
        let listener = TcpListener::bind(&wanted).await.with_context(|| {
            format!("cannot listen on {wanted}; choose another address with --listen")
        })?;
        let address = listener.local_addr()?;
        settings.listen = program.is_public.then_some(address);
        let metrics = MetricsListener::bind(&settings).await?;
        Ok(Self { settings, shutdown, address, listener, metrics, traces })
    }

    /// Opens what the process serves, waiting for the database if it is away. `None` if the
    /// process is told to stop first.
    pub async fn open<T>(
        &self,
        open: impl AsyncFn(Store) -> Result<T>,
    ) -> Result<Option<(Store, T)>> {
        let opening = database::open_with(&self.settings, open);
        let opening = self.shutdown.requested.run_until_cancelled(opening);
        let connections = Connections::new(&self.settings, health::starting());
        connections.accept_until(&self.listener, opening).await.transpose()
    }

    /// Serves `routes` and the probes until the process is told to stop, then finishes what it has.
    ///
    /// `alongside` runs all the while. Its token is cancelled when the last call has been answered,
    /// and the process then waits for it to return.
    pub async fn serve(
        self,
        store: Store,
        routes: Router,
        alongside: impl AsyncFnOnce(CancellationToken),
    ) {
        let Self { settings, shutdown, listener, metrics, traces: _traces, .. } = self;
        let routes = routes.merge(health::probes(store.clone(), shutdown.requested.clone()));
        let connections = Connections::new(&settings, routes);
        // A load balancer goes on sending calls until it has seen that the process is not ready.
        let closing = async || {
            shutdown.requested.cancelled().await;
            sleep(settings.shutdown_delay).await;
        };
        let answered = CancellationToken::new();
        let serving = async {
            connections.accept_until(&listener, closing()).await;
            tracing::info!("finishing the work in progress");
            drop(listener);
            connections.closed().await;
            answered.cancel();
        };
        let overdue = async {
            closing().await;
            sleep(settings.shutdown_timeout).await;
        };
        let finishing = async {
            tokio::join!(serving, alongside(answered.clone()));
            if let Err(error) = store.flush_tallies().await {
                tracing::warn!(%error, "the last refusals are not in the audit history");
            }
        };
        tokio::select! {
            () = finishing => return,
            () = overdue => {}
            () = metrics.serve(&settings, store.clone()) => {}
            () = shutdown.insisted.cancelled() => {}
        }
        tracing::warn!("stopping with work in progress");
    }
}

/// Tells whoever started the process where it serves.
pub fn announce(address: SocketAddr) {
    // A closed pipe is no reason to stop serving.
    let _ = writeln!(io::stdout(), "ready at http://{address}");
}
