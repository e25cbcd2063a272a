//! Signing in through the browser, as RFC 8252 has a native application do it.

use std::{
    io::{self, Write},
    net::Ipv4Addr,
    process::{Command, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use axum::{
    Router,
    extract::RawQuery,
    http::{StatusCode, header::CONNECTION},
    routing::get,
};
use clew_rest::{Client, Refusal, printable};
use oauth2::{CsrfToken, PkceCodeChallenge};
use reqwest::Method;
use serde::Deserialize;
use serde_json::json;
use tokio::{net::TcpListener, sync::watch, time::timeout};
use url::Url;

use crate::remote::{Grant, Login};

const PATIENCE: Duration = Duration::from_secs(10 * 60);
/// For the browser to get its page before the listener goes.
const FAREWELL: Duration = Duration::from_millis(300);

/// RFC 8414.
#[derive(Deserialize)]
struct Metadata {
    issuer: String,
    authorization_endpoint: String,
    token_endpoint: String,
    registration_endpoint: String,
    revocation_endpoint: String,
}

#[derive(Deserialize)]
struct Registration {
    client_id: String,
}

/// The query with which the browser comes back.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Callback {
    state: String,
    iss: String,
    code: Option<String>,
    error_description: String,
}

pub(super) async fn sign_in(client: &Client, as_admin: bool, opens_browser: bool) -> Result<Login> {
    let metadata = discover(client).await?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let redirect_uri = format!("http://{}/callback", listener.local_addr()?);
    let registration =
        client.outside_api(Method::POST, &metadata.registration_endpoint).json(&json!({
            "client_name": "Clew CLI",
            "redirect_uris": [redirect_uri],
            "grant_types": ["authorization_code", "refresh_token"],
            "token_endpoint_auth_method": "none",
        }));
    let Registration { client_id } = client.json(registration).await?;

    let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
    let state = CsrfToken::new_random().into_secret();
    let query = [
        ("response_type", "code"),
        ("client_id", &client_id),
        ("redirect_uri", &redirect_uri),
        ("scope", if as_admin { "runs workflows admin" } else { "runs workflows" }),
        ("resource", &format!("{}/api/v1", metadata.issuer)),
        ("state", &state),
        ("code_challenge", challenge.as_str()),
        ("code_challenge_method", "S256"),
    ];
    let url = Url::parse_with_params(&metadata.authorization_endpoint, query)?;
    writeln!(io::stderr(), "Sign in with a browser on this machine:\n{url}")?;
    if opens_browser {
        open(&url);
    }

    let callback = timeout(PATIENCE, await_callback(listener, state)).await;
    let callback = callback.context("nobody signed in; try again, or pass --with-token")??;
    ensure!(callback.iss == metadata.issuer, "the answer came from another server");
    let code = callback.code.ok_or_else(|| Refusal::signed_out(&callback.error_description))?;
    let grant = Grant::new(client_id, metadata.token_endpoint, metadata.revocation_endpoint);
    let form = [
        ("grant_type", "authorization_code"),
        ("code", &code),
        ("redirect_uri", &redirect_uri),
        ("code_verifier", verifier.secret()),
    ];
    grant.obtain(client, &form).await
}

async fn discover(client: &Client) -> Result<Metadata> {
    let server = client.server().as_str().trim_end_matches('/');
    let url = format!("{server}/.well-known/oauth-authorization-server");
    let metadata: Metadata = client.json(client.outside_api(Method::GET, &url)).await?;
    let issuer = printable(&metadata.issuer);
    ensure!(issuer == server, "the server calls itself {issuer}; pass that as --server");
    // It is handed to a program that would open a file, or another application, just as well.
    ensure!(
        metadata.authorization_endpoint.starts_with(&format!("{server}/")),
        "the server names a sign-in page that is not its own",
    );
    Ok(metadata)
}

/// The address has been printed, so a machine with no browser loses nothing.
fn open(url: &Url) {
    let opener = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
    let _ =
        Command::new(opener).arg(url.as_str()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
}

/// Any page can make the browser call this port, so one without our `state` is turned away.
async fn await_callback(listener: TcpListener, state: String) -> Result<Callback> {
    let (arrive, mut arrived) = watch::channel(None);
    let receive = async move |RawQuery(query): RawQuery| {
        let callback = serde_urlencoded::from_str::<Callback>(&query.unwrap_or_default());
        let (status, page) = match callback {
            Ok(callback) if callback.state == state => {
                arrive.send_replace(Some(callback));
                (StatusCode::OK, "You can close this page, and go back to the terminal.")
            }
            _ => (StatusCode::BAD_REQUEST, "This is not the sign-in that `clew login` began."),
        };
        (status, [(CONNECTION, "close")], page)
    };
    let serving = axum::serve(listener, Router::new().route("/callback", get(receive)));
    let answered = async {
        arrived.changed().await?;
        tokio::time::sleep(FAREWELL).await;
        arrived.borrow().clone().context("the browser did not come back")
    };
    tokio::select! {
        callback = answered => callback,
        ended = serving => Err(ended.err().context("the listener has stopped")?.into()),
    }
}
