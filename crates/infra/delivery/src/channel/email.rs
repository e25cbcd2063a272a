//! Email, through the installation's SMTP relay.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, bail};
use clew_protocol::excerpt;
use clew_runtime::Settings;
use html_escape::{encode_double_quoted_attribute, encode_text};
use lettre::{
    address::Envelope,
    message::{
        Attachment, Mailbox, MessageBuilder, MultiPart,
        header::{ContentType, HeaderName, HeaderValue},
    },
    transport::smtp::{
        self,
        authentication::{Credentials, DEFAULT_MECHANISMS},
        client::{AsyncSmtpConnection, Certificate, TlsParameters},
        extension::ClientId,
    },
};
use percent_encoding::percent_decode_str;
use tokio::time::{Instant, timeout, timeout_at};
use url::{Host, Url};
use uuid::Uuid;

use super::content::{Content, compose};
use crate::{
    Purpose, SendError,
    error::{
        INTERRUPTED, INVALID_MESSAGE, MISCONFIGURED, REJECTED, SERVER_ERROR, UNAUTHORIZED,
        UNREACHABLE,
    },
    outbound::{Outbound, answered_by, tls_name},
    rich::{Rich, Span},
};

pub(crate) const NO_RELAY: &str =
    "This server cannot send email. Its operator must set CLEW_SMTP_URL and CLEW_SMTP_FROM.";
/// For each of the relay's addresses.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const GOODBYE_TIMEOUT: Duration = Duration::from_millis(500);
const MAX_SUBJECT_CHARS: usize = 70;

pub(crate) struct Mailer {
    host: Host,
    port: u16,
    security: Security,
    credentials: Option<Credentials>,
    from: Mailbox,
}

enum Security {
    Tls(TlsParameters),
    /// Required, not tried: anyone on the path could strip the offer.
    StartTls(TlsParameters),
    None,
}

/// A message as the relay takes it.
struct Letter {
    envelope: Envelope,
    bytes: Vec<u8>,
}

impl From<lettre::Message> for Letter {
    fn from(message: lettre::Message) -> Self {
        Self { envelope: message.envelope().clone(), bytes: message.formatted() }
    }
}

impl Mailer {
    pub(crate) fn open(settings: &Settings, outbound: &Outbound) -> anyhow::Result<Option<Self>> {
        let Some(url) = &settings.smtp_url else { return Ok(None) };
        let from = settings.smtp_from.as_ref().and_then(|from| from.parse().ok()).context(
            "CLEW_SMTP_URL needs a sender in CLEW_SMTP_FROM, such as `Clew <clew@example.com>`",
        )?;
        let malformed = "CLEW_SMTP_URL is not valid: expected smtps://user:password@host, \
                         smtp://user:password@host for STARTTLS, or smtp://host?tls=none";
        let url = Url::parse(url.expose()).context(malformed)?;
        let host = Host::parse(url.host_str().context(malformed)?).context(malformed)?;
        let (security, usual_port) = match (url.scheme(), url.query()) {
            ("smtps", None) => (Security::Tls(tls_parameters(&host, outbound)?), 465),
            ("smtp", None) => (Security::StartTls(tls_parameters(&host, outbound)?), 587),
            ("smtp", Some("tls=none")) => (Security::None, 25),
            _ => bail!(malformed),
        };
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let credentials = url
            .password()
            .map(|password| Credentials::new(decode(url.username()), decode(password)));
        Ok(Some(Self { host, port: url.port().unwrap_or(usual_port), security, credentials, from }))
    }

    pub(super) async fn send(
        &self,
        outbound: &Outbound,
        to: &str,
        content: &Arc<Content>,
        deadline: Instant,
    ) -> Result<(), SendError> {
        let (heading, content) = (self.heading(to)?, Arc::clone(content));
        let letter = compose(content.bytes(), move || {
            letter(heading, &content).map(Letter::from).map_err(|_| cannot_compose())
        });
        self.hand_over(outbound, letter.await?, deadline).await
    }

    pub(crate) async fn send_plain(
        &self,
        outbound: &Outbound,
        to: &str,
        subject: &str,
        text: String,
        deadline: Instant,
    ) -> Result<(), SendError> {
        let letter = self.heading(to)?.subject(subject).header(ContentType::TEXT_PLAIN).body(text);
        self.hand_over(outbound, letter.map_err(|_| cannot_compose())?.into(), deadline).await
    }

    fn heading(&self, to: &str) -> Result<MessageBuilder, SendError> {
        let to =
            to.parse().map_err(|_| SendError::new(MISCONFIGURED, "The address is not valid."))?;
        // RFC 3834: so that nothing answers it.
        let automatic = HeaderName::new_from_ascii_str("Auto-Submitted");
        Ok(lettre::Message::builder()
            .message_id(Some(format!("<{}@{}>", Uuid::now_v7(), self.from.email.domain())))
            .from(self.from.clone())
            .to(Mailbox::new(None, to))
            .raw_header(HeaderValue::new(automatic, "auto-generated".into())))
    }

    async fn hand_over(
        &self,
        outbound: &Outbound,
        Letter { envelope, bytes }: Letter,
        deadline: Instant,
    ) -> Result<(), SendError> {
        let mut relay = timeout_at(deadline, self.sign_in(outbound))
            .await
            .map_err(|_| SendError::new(UNREACHABLE, "The mail relay did not answer in time."))??;
        answered_by(deadline, async { relay.send(&envelope, &bytes).await.map_err(refusal) })
            .await?;
        // The relay has the message, however the goodbye goes.
        timeout(GOODBYE_TIMEOUT, relay.quit()).await.ok();
        Ok(())
    }

    async fn sign_in(&self, outbound: &Outbound) -> Result<AsyncSmtpConnection, SendError> {
        let hello = ClientId::Domain(self.from.email.domain().into());
        let tls = match &self.security {
            Security::Tls(parameters) => Some(parameters.clone()),
            Security::StartTls(_) | Security::None => None,
        };
        // Given addresses and not a name, lettre connects to nothing that was not checked.
        let addresses = outbound.resolve(&self.host, self.port).await?;
        let patience = Some(CONNECT_TIMEOUT);
        let mut relay =
            AsyncSmtpConnection::connect_tokio1(&*addresses, patience, &hello, tls, None)
                .await
                .map_err(|error| match error.is_tls() {
                    true => {
                        SendError::new(UNREACHABLE, "The mail relay's certificate is not trusted.")
                    }
                    false => {
                        SendError::new(UNREACHABLE, "Cannot open a session with the mail relay.")
                    }
                })?;
        if let Security::StartTls(parameters) = &self.security {
            relay.starttls(parameters.clone(), &hello).await.map_err(|_| {
                let message = "The mail relay has no STARTTLS, or its certificate is not trusted.";
                SendError::new(UNREACHABLE, message)
            })?;
        }
        if let Some(credentials) = &self.credentials {
            relay.auth(DEFAULT_MECHANISMS, credentials).await.map_err(|_| {
                SendError::new(UNAUTHORIZED, "The mail relay refused the sign-in of CLEW_SMTP_URL.")
            })?;
        }
        Ok(relay)
    }
}

fn tls_parameters(host: &Host, outbound: &Outbound) -> Result<TlsParameters, smtp::Error> {
    let mut parameters = TlsParameters::builder(tls_name(host));
    for root in &outbound.private_roots {
        parameters = parameters.add_root_certificate(Certificate::from_der(root.to_vec())?);
    }
    parameters.build_rustls()
}

fn refusal(error: smtp::Error) -> SendError {
    match error.status() {
        Some(code) => {
            let kind = if error.is_transient() { SERVER_ERROR } else { REJECTED };
            SendError::new(kind, format!("The mail relay answered {code}."))
        }
        None if error.is_client() => {
            SendError::new(REJECTED, "The mail relay lacks an extension that the address needs.")
        }
        None => {
            SendError::new(INTERRUPTED, "The mail relay hung up. The message may have arrived.")
        }
    }
}

fn letter(heading: MessageBuilder, content: &Content) -> anyhow::Result<lettre::Message> {
    let mut body = MultiPart::alternative_plain_html(plain(&content.rich), html(&content.rich));
    if let Some(file) = &content.file {
        let attachment = Attachment::new(file.name.clone())
            .body(file.bytes.clone(), ContentType::parse(&file.mime_type)?);
        body = MultiPart::mixed().multipart(body).singlepart(attachment);
    }
    Ok(heading.subject(subject(content)).multipart(body)?)
}

fn cannot_compose() -> SendError {
    SendError::new(INVALID_MESSAGE, "The email cannot be composed.")
}

fn subject(content: &Content) -> String {
    // Relays log subjects, and locked phones show them.
    if content.message.purpose == Purpose::Pin {
        return "Clew: a run needs your PIN".into();
    }
    let text = content.rich.text();
    let line = text.lines().map(str::trim).find(|line| !line.is_empty()).unwrap_or("a file");
    format!("Clew: {}", excerpt(line, MAX_SUBJECT_CHARS))
}

fn plain(rich: &Rich) -> String {
    let spans = rich.spans().iter().map(|Span { text, style }| match &style.link {
        Some(url) if url.as_str() != text => format!("{text} <{url}>"),
        _ => text.clone(),
    });
    spans.collect()
}

fn html(rich: &Rich) -> String {
    let spans = rich.spans().iter().map(|Span { text, style }| {
        let tags = [
            ("code", style.code),
            ("b", style.bold),
            ("i", style.italic),
            ("u", style.underline),
            ("s", style.strike),
        ];
        let html = tags
            .into_iter()
            .filter(|(_, on)| *on)
            .fold(encode_text(text).replace('\n', "<br>"), |html, (tag, _)| {
                format!("<{tag}>{html}</{tag}>")
            });
        match &style.link {
            Some(url) => {
                format!(r#"<a href="{}">{html}</a>"#, encode_double_quoted_attribute(url.as_str()))
            }
            None => html,
        }
    });
    format!(r#"<div style="white-space: pre-wrap">{}</div>"#, spans.collect::<String>())
}
