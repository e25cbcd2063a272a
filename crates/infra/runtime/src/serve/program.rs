//! What tells one serving program from another, and the options that they share.

use std::path::PathBuf;

use clap::{Args as _, FromArgMatches};

#[derive(Clone, Copy, Debug)]
pub struct Program {
    pub name: &'static str,
    pub about: &'static str,
    /// On loopback, unless `--listen` or `CLEW_LISTEN` says otherwise.
    pub port: u16,
    /// Whether clients call it, so that its address is the default of `CLEW_PUBLIC_URL`.
    pub is_public: bool,
}

impl Program {
    /// Reads the command line. On `--help` or a mistake, it prints and exits.
    pub fn args(self) -> Args {
        let command = Args::augment_args(clap::Command::new(self.name))
            .about(self.about)
            .version(env!("CARGO_PKG_VERSION"))
            .after_help(format!("By default it listens on 127.0.0.1:{}.", self.port));
        Args::from_arg_matches(&command.get_matches()).unwrap_or_else(|error| error.exit())
    }
}

#[derive(Debug, clap::Args)]
#[group(skip)]
pub struct Args {
    /// The address to listen on, in place of CLEW_LISTEN; port 0 picks a free one
    #[arg(long, value_name = "HOST:PORT")]
    pub listen: Option<String>,
    /// A TOML file of settings, which CLEW_ variables override
    #[arg(long, value_name = "FILE", env = "CLEW_CONFIG")]
    pub config: Option<PathBuf>,
}
