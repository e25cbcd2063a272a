//! PgBouncer in transaction mode, on a loopback port.

use std::{fs, process::Command};

use rustix::process::geteuid;
use tempfile::TempDir;
use tokio::net::TcpStream;

use super::{Port, Postgres, Process};
use crate::support::eventually;

pub struct Pooler {
    process: Process,
    port: Port,
    _folder: TempDir,
}

impl Pooler {
    /// For the superuser, who is the worst role to be left with.
    pub async fn start(postgres: &Postgres, settings: &str) -> Self {
        let (folder, port, process) = (TempDir::new().unwrap(), Port::reserve(), Process::new());
        let settings = format!(
            "[databases]\nclew = host=127.0.0.1 port={} user=postgres password={}\n\
             [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n\
             auth_type = any\npool_mode = transaction\n{settings}\n",
            postgres.port(),
            Postgres::PASSWORD,
        );
        let file = folder.path().join("pgbouncer.ini");
        fs::write(&file, settings).unwrap();
        let mut command = Command::new("pgbouncer");
        // It refuses to stay root.
        command.args(geteuid().is_root().then_some("--user=nobody")).arg(file);
        process.spawn(command);
        let pooler = Self { process, port, _folder: folder };
        eventually("PgBouncer takes connections", async || {
            assert!(pooler.process.exit_status().is_none(), "{}", pooler.process.output());
            TcpStream::connect(format!("127.0.0.1:{}", pooler.port)).await.ok()
        })
        .await;
        pooler
    }

    pub fn url(&self) -> String {
        format!("postgres://postgres@127.0.0.1:{}/clew?sslmode=disable", self.port)
    }
}
