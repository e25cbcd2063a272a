//! Saving an answer that may be larger than memory.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use clew_rest::Client;
use reqwest::RequestBuilder;
use tempfile::NamedTempFile;

#[derive(Debug, clap::Args)]
pub(crate) struct Destination {
    /// Write to this file, which only you can read [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Destination {
    /// A file appears whole or not at all.
    pub(crate) async fn save(&self, client: &Client, request: RequestBuilder) -> Result<()> {
        let Some(path) = &self.output else {
            return client.stream(request, |piece| Ok(io::stdout().write_all(piece)?)).await;
        };
        let unwritable = || format!("cannot write {}", path.display());
        let folder = path.parent().filter(|folder| folder != &"").unwrap_or(Path::new("."));
        let mut file = NamedTempFile::new_in(folder).with_context(unwritable)?;
        client.stream(request, |piece| file.write_all(piece).with_context(unwritable)).await?;
        file.as_file().sync_all().with_context(unwritable)?;
        file.persist(path).map(drop).with_context(unwritable)
    }
}
