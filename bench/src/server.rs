//! A throwaway `clew up` on a free port.

use std::{
    env, fs,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use clew_load::Tenant;
use tempfile::TempDir;
use url::Url;

use crate::{
    database::Database,
    process::{self, Running, Usage},
};

/// Out of reach but not off, so that the cost of the limits is measured.
const CALLS_PER_MINUTE: &str = "100000000";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Layout {
    OneProcess,
    /// One gateway, one engine and one worker.
    Services,
}

/// What a server is started from.
#[derive(Clone)]
struct Setup {
    program: PathBuf,
    layout: Layout,
    /// Whether tokens keep their default rate limit.
    limits_tokens: bool,
}

pub(crate) struct Server {
    // Before `folder`, so that it has stopped when its data is removed.
    running: Running,
    folder: TempDir,
    url: Url,
    setup: Setup,
}

impl Server {
    pub(crate) fn start(layout: Layout) -> Result<Self> {
        let setup = Setup { program: Self::program()?, layout, limits_tokens: false };
        Self::start_in(process::folder_on_disk()?, setup)
    }

    /// For agents that keep within a token's default rate limit.
    pub(crate) fn with_limits(program: &Path, layout: Layout) -> Result<Self> {
        let setup = Setup { program: program.into(), layout, limits_tokens: true };
        Self::start_in(process::folder_on_disk()?, setup)
    }

    /// The `clew` that was built with this benchmark.
    pub(crate) fn program() -> Result<PathBuf> {
        Ok(env::current_exe()?.with_file_name("clew"))
    }

    /// Also returns how long it took from its start until it was ready.
    pub(crate) fn restart(self) -> Result<(Self, Duration)> {
        drop(self.running);
        let began = Instant::now();
        Ok((Self::start_in(self.folder, self.setup)?, began.elapsed()))
    }

    fn start_in(folder: TempDir, setup: Setup) -> Result<Self> {
        let mut command = Command::new(&setup.program);
        command.args(["up", "--listen", "127.0.0.1:0", "--data-dir"]).arg(folder.path());
        command.args((setup.layout == Layout::Services).then_some("--cluster"));
        // A developer's own settings must neither point it at real data nor change what is measured.
        for name in env::vars_os().filter_map(|(name, _)| name.into_string().ok()) {
            if name.starts_with("CLEW_") && name != "CLEW_POSTGRES_BIN_DIR" {
                command.env_remove(name);
            }
        }
        if !setup.limits_tokens {
            command.env("CLEW_RATE_LIMIT_PER_MINUTE", CALLS_PER_MINUTE);
        }
        command.env("CLEW_TENANT_RATE_LIMIT_PER_MINUTE", CALLS_PER_MINUTE).env("CLEW_LOG", "error");
        // Agents that take turns leave their connections idle for minutes.
        command.env("CLEW_HEADER_TIMEOUT_SECONDS", "3600");
        let mut running = Running::start(command.stdout(Stdio::piped()))?;

        let output = running.0.stdout.take().context("`clew up` has no output")?;
        for line in BufReader::new(output).lines() {
            match line?.split_whitespace().collect::<Vec<_>>()[..] {
                [name, "process", id, _] if name.ends_with("-2") => {
                    process::terminate(id.parse()?)?
                }
                ["Clew", "is", "ready", "at", url] => {
                    return Ok(Self { running, folder, url: url.parse()?, setup });
                }
                _ => {}
            }
        }
        bail!("`clew up` ended before it was ready")
    }

    pub(crate) fn id(&self) -> u32 {
        self.running.0.id()
    }

    pub(crate) fn resident_megabytes(&self) -> Result<f64> {
        Usage::now()?.resident_megabytes(self.id())
    }

    pub(crate) fn database(&self) -> Database {
        Database::new(self.folder.path().join("postgres"))
    }

    pub(crate) async fn tenant(&self) -> Result<Tenant> {
        let token = fs::read_to_string(self.folder.path().join("operator-token"))?;
        Tenant::create(&self.url, token.trim()).await
    }

    pub(crate) async fn tenants(&self, count: impl Into<u16>) -> Result<Vec<Tenant>> {
        let mut tenants = Vec::new();
        for _ in 0..count.into() {
            tenants.push(self.tenant().await?);
        }
        Ok(tenants)
    }
}
