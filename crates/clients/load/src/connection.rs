//! One kept-alive HTTP connection.

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::{
    StatusCode,
    client::conn::http1::{self, SendRequest},
    header::{CONTENT_TYPE, HOST, HeaderValue},
    http::request,
};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use url::Url;

#[derive(Debug, thiserror::Error)]
#[error(
    "the server's rate limit was reached; raise CLEW_RATE_LIMIT_PER_MINUTE, or run `./dev bench`"
)]
pub struct RateLimited;

#[derive(Debug, thiserror::Error)]
#[error("the server had no room for a call; use fewer agents")]
pub struct Overloaded;

pub struct Connection {
    sender: SendRequest<Full<Bytes>>,
    host: HeaderValue,
}

impl Connection {
    pub async fn open(url: &Url) -> Result<Self> {
        ensure!(url.scheme() == "http", "--url must begin with http://; measure beside the server");
        let address =
            format!("{}:{}", url.host_str().unwrap_or_default(), url.port().unwrap_or(80));
        let stream = TcpStream::connect(&address)
            .await
            .with_context(|| format!("cannot connect to {address}; is `clew up` running?"))?;
        stream.set_nodelay(true)?;
        let (sender, driver) = http1::handshake(TokioIo::new(stream)).await?;
        tokio::spawn(driver);
        Ok(Self { sender, host: address.try_into()? })
    }

    /// Returns the body of a successful answer.
    pub async fn send(
        &mut self,
        request: request::Builder,
        json: impl Into<Bytes>,
    ) -> Result<Bytes> {
        let request = request
            .header(HOST, &self.host)
            .header(CONTENT_TYPE, HeaderValue::from_static("application/json"))
            .body(Full::new(json.into()))?;
        let path = request.uri().clone();
        self.sender.ready().await?;
        let response = self.sender.send_request(request).await?;
        let status = response.status();
        let body = response.into_body().collect().await?.to_bytes();
        match status {
            StatusCode::TOO_MANY_REQUESTS => bail!(RateLimited),
            StatusCode::SERVICE_UNAVAILABLE
                if String::from_utf8_lossy(&body).contains("OVERLOADED") =>
            {
                bail!(Overloaded)
            }
            status if status.is_success() => Ok(body),
            status => bail!("{path} answered {status}: {}", String::from_utf8_lossy(&body)),
        }
    }
}
