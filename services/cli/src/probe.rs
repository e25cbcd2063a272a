//! `clew probe`: a health check for containers, whose image has no other HTTP client.

use std::{process::ExitCode, time::Duration};

use anyhow::{Result, ensure};
use clew_rest::Client;
use reqwest::Method;
use url::Url;

const PATIENCE: Duration = Duration::from_secs(5);

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn run(url: Url) -> Result<ExitCode> {
    let request = Client::new(url.clone())?.outside_api(Method::GET, url.as_str());
    let status = request.timeout(PATIENCE).send().await?.status();
    ensure!(status.is_success(), "{url} answers {status}");
    Ok(ExitCode::SUCCESS)
}
