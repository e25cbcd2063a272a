//! What the commands that call a server share: finding it, the credential, errors and output.

mod download;
mod failure;
mod grant;
mod logins;
pub(crate) mod output;

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result};
use clew_rest::{Client, Refusal};
use clew_runtime::is_loopback;
use url::Url;

pub(crate) use self::{
    download::Destination,
    failure::Exit,
    grant::{Grant, Login},
    logins::Logins,
    output::{Output, cell},
};

const DEFAULT_SERVER: &str = "http://127.0.0.1:8400";

/// Flatten this into a command. Its flags may then stand before or after any subcommand.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Server")]
pub(crate) struct Remote {
    /// The server [default: that of the last `clew login`, else http://127.0.0.1:8400]
    #[arg(long, global = true, value_name = "URL", env = "CLEW_SERVER", value_parser = server_url)]
    server: Option<Url>,
    /// A file that holds the token [default: $CLEW_TOKEN, else the saved login]
    #[arg(long, global = true, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Print JSON, for scripts
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Debug, clap::Args)]
pub(crate) struct Remotely<A: clap::Subcommand> {
    #[command(subcommand)]
    pub(crate) action: A,
    #[command(flatten)]
    pub(crate) remote: Remote,
}

impl Remote {
    /// Carries out a command, and reports its failure.
    #[tokio::main(flavor = "current_thread")]
    pub(crate) async fn run(&self, command: impl Future<Output = Result<Exit>>) -> ExitCode {
        command.await.unwrap_or_else(|error| failure::report(&error, self.json)).into()
    }

    pub(crate) fn output(&self) -> Output {
        Output { is_json: self.json }
    }

    pub(crate) fn server(&self) -> Result<Url> {
        let chosen = match &self.server {
            Some(server) => Some(server.clone()),
            None => Logins::read()?.latest(),
        };
        chosen.map_or_else(|| Ok(DEFAULT_SERVER.parse()?), Ok)
    }

    /// A client that acts for a person or a service account in a tenant.
    pub(crate) async fn member(&self) -> Result<Client> {
        let client = Client::new(self.server()?)?;
        let token = match self.given_token("CLEW_TOKEN")? {
            Some(token) => Some(token),
            None => match saved_token(&client).await? {
                Some(token) => Some(token),
                None => local_token(client.server(), "agent-token")?,
            },
        };
        let advice = "Run `clew login`, set CLEW_TOKEN, or pass --token-file.";
        client.with_token(&token.ok_or_else(|| Refusal::no_token(advice))?)
    }

    /// An API token, for work that outlasts the access token of a browser's login.
    pub(crate) fn lasting_token(&self) -> Result<String> {
        let server = self.server()?;
        let saved = || {
            Ok::<_, anyhow::Error>(
                Logins::read()?
                    .get(&server)
                    .filter(|it| it.grant.is_none())
                    .map(|it| it.token.clone()),
            )
        };
        let token = match self.given_token("CLEW_TOKEN")? {
            Some(token) => Some(token),
            None => {
                saved()?.map_or_else(|| local_token(&server, "agent-token"), |it| Ok(Some(it)))?
            }
        };
        let token = token.ok_or_else(|| Refusal::no_token("Set CLEW_TOKEN to an API token."))?;
        Ok(token.trim_start_matches('\u{feff}').trim().into())
    }

    /// The token of [`Self::member`], unless it has none or that of a browser's login.
    pub(crate) fn api_token(&self) -> Result<Option<String>> {
        let server = self.server()?;
        let token = match self.given_token("CLEW_TOKEN")? {
            Some(token) => Some(token),
            None => match Logins::read()?.get(&server) {
                Some(login) => login.grant.is_none().then(|| login.token.clone()),
                None => local_token(&server, "agent-token")?,
            },
        };
        Ok(token.map(|token| token.trim_start_matches('\u{feff}').trim().into()))
    }

    /// A client that acts for the operator.
    pub(crate) fn operator(&self) -> Result<Client> {
        let client = Client::new(self.server()?)?;
        let token = match self.given_token("CLEW_OPERATOR_TOKEN")? {
            Some(token) => Some(token),
            None => local_token(client.server(), "operator-token")?,
        };
        let advice = "Set CLEW_OPERATOR_TOKEN, or pass --token-file.";
        client.with_token(&token.ok_or_else(|| Refusal::no_token(advice))?)
    }

    /// The files and folders in which this command would look for a token, and which may have one.
    pub(crate) fn token_places(&self) -> Vec<PathBuf> {
        let named = ["CLEW_TOKEN_FILE", "CLEW_OPERATOR_TOKEN_FILE"].map(env::var_os);
        let data = Some(data_dir()).filter(|folder| {
            folder.join("operator-token").exists() || folder.join("agent-token").exists()
        });
        let usual = [self.token_file.clone(), logins::folder().ok(), data];
        named.into_iter().flatten().map(PathBuf::from).chain(usual.into_iter().flatten()).collect()
    }

    pub(crate) fn token_in_file(&self) -> Result<Option<String>> {
        self.token_file.as_deref().map(read_token).transpose()
    }

    /// From `--token-file`, else `variable`, else the file that `variable_FILE` names.
    fn given_token(&self, variable: &str) -> Result<Option<String>> {
        let set = |name: &str| env::var(name).ok().filter(|value| !value.is_empty());
        match self.token_in_file()?.or_else(|| set(variable)) {
            Some(token) => Ok(Some(token)),
            None => {
                set(&format!("{variable}_FILE")).map(|file| read_token(file.as_ref())).transpose()
            }
        }
    }
}

async fn saved_token(client: &Client) -> Result<Option<String>> {
    let mut logins = Logins::read()?;
    let Some(login) = logins.get(client.server()) else { return Ok(None) };
    if let Some(grant) = &login.grant
        && let Some(renewed) = grant.renew(client).await?
    {
        let token = renewed.token.clone();
        *login = renewed;
        return logins.write().map(|_| Some(token));
    }
    Ok(Some(login.token.clone()))
}

/// A token that `clew up` keeps. It is never sent to another machine.
fn local_token(server: &Url, name: &str) -> Result<Option<String>> {
    let file = data_dir().join(name);
    (is_loopback(server) && file.exists()).then(|| read_token(&file)).transpose()
}

fn data_dir() -> PathBuf {
    env::var_os("CLEW_DATA_DIR").unwrap_or(".clew".into()).into()
}

fn read_token(file: &Path) -> Result<String> {
    fs::read_to_string(file).with_context(|| format!("cannot read a token from {}", file.display()))
}

/// People paste the address that they gave their agent, so `/mcp` is dropped.
fn server_url(text: &str) -> Result<Url, &'static str> {
    let text = text.trim().trim_end_matches('/');
    let url = Url::parse(text.strip_suffix("/mcp").unwrap_or(text)).ok();
    url.filter(|url| matches!(url.scheme(), "http" | "https") && url.password().is_none())
        .ok_or("write it as https://clew.example.com")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_is_one_url_however_it_was_pasted() {
        for text in ["https://example.com", "https://example.com/", " https://example.com/mcp/"] {
            assert_eq!(server_url(text).unwrap().as_str(), "https://example.com/");
        }
        for text in ["example.com", "localhost:8400", "ftp://example.com"] {
            assert!(server_url(text).is_err(), "{text}");
        }
    }

    #[test]
    fn only_this_machine_is_loopback() {
        let is_local = |text| is_loopback(&server_url(text).unwrap());
        assert!(is_local("http://127.0.0.1:1") && is_local("http://[::1]"));
        assert!(!is_local("http://localhost.example.com") && !is_local("http://192.0.2.1"));
    }
}
