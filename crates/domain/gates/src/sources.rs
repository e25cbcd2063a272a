//! Where evidence may come from. Whoever can change this can pass any evidence gate, so no token can.

use std::collections::BTreeMap;

use clew_delivery::Courier;
use clew_identity::{
    Permit, Principal,
    action::{ReadSetup, TrustEvidence},
};
use clew_protocol::{Code, Problem, Result, is_slug};
use clew_runtime::Sensitive;
use clew_store::{AuditKind, Delivery, EndpointRow, Initiator, IssuerRow, Receiver, TenantTx};
use http::{HeaderName, HeaderValue, header};
use serde_json::{Value, json};

use crate::Gates;

const OF_EACH_KIND: usize = 50;
const MAX_NAME_CHARS: usize = 64;
const MAX_CLAIM_CHARS: usize = 500;
/// They belong to the request, and carry no credential.
const OWN_HEADERS: [HeaderName; 5] = [
    header::HOST,
    header::CONNECTION,
    header::CONTENT_LENGTH,
    header::TRANSFER_ENCODING,
    header::USER_AGENT,
];

#[derive(Debug)]
pub struct Sources {
    /// Each with its last deliveries, newest first.
    pub endpoints: Vec<(EndpointRow, Vec<Delivery>)>,
    pub issuers: Vec<(IssuerRow, Vec<Delivery>)>,
}

#[derive(Clone, Copy, Debug)]
pub enum SourceKind {
    Endpoint,
    Issuer,
}

/// What a save does about an endpoint's credential.
#[derive(Debug)]
pub enum Credential {
    New(Sensitive),
    /// Keeps the one that is stored, if there is one. It never goes to another server.
    Kept,
    None,
}

impl Gates {
    /// A URL's query may hold a key, so only those who could replace it get that.
    pub async fn sources(&self, by: &Principal) -> Result<Sources> {
        let mut tenant = self.store.tenant(by.permit::<ReadSetup>()?.actor().tenant).await?;
        let (mut endpoints, mut issuers) = (Vec::new(), Vec::new());
        for mut endpoint in tenant.endpoints().await? {
            if let (Some((start, _)), false) =
                (endpoint.url.split_once('?'), by.may::<TrustEvidence>())
            {
                endpoint.url = format!("{start}?…");
            }
            let deliveries = tenant.deliveries(Receiver::Endpoint(&endpoint.name)).await?;
            endpoints.push((endpoint, deliveries));
        }
        for issuer in tenant.issuers().await? {
            let deliveries = tenant.deliveries(Receiver::Issuer(&issuer.name)).await?;
            issuers.push((issuer, deliveries));
        }
        Ok(Sources { endpoints, issuers })
    }

    /// Asks it as a gate would, with these values.
    pub async fn test_endpoint(
        &self,
        by: &Permit<TrustEvidence>,
        name: &str,
        parameters: &BTreeMap<String, String>,
    ) -> Result<Delivery> {
        let tested = self.courier.test_endpoint(by.actor(), name, parameters).await?;
        tested.ok_or_else(|| unknown("endpoint"))
    }

    /// Reads its signing keys afresh.
    pub async fn test_issuer(&self, by: &Permit<TrustEvidence>, name: &str) -> Result<Delivery> {
        let issuers = self.store.tenant(by.actor().tenant).await?.issuers().await?;
        let issuer = issuers.iter().find(|it| it.name == name).ok_or_else(|| unknown("issuer"))?;
        let error = self.key_sets.fetch(&self.courier, &issuer.url).await.err();
        self.courier
            .record_test(by.actor(), Receiver::Issuer(name), error.map(|it| it.message))
            .await
    }

    /// The slugs of the workflows whose current version takes evidence from this source.
    pub async fn users_of_source(
        &self,
        by: &Permit<TrustEvidence>,
        kind: SourceKind,
        name: &str,
    ) -> Result<Vec<String>> {
        let (tenant, mut users) = (by.actor().tenant, Vec::new());
        let possible = self.store.tenant(tenant).await?.possible_users_of_source(name).await?;
        for workflow in possible {
            let program = self.library.program(tenant, workflow.version).await?;
            let names = match (kind, program.workflow.evidence_sources()) {
                (SourceKind::Endpoint, (names, _)) | (SourceKind::Issuer, (_, names)) => names,
            };
            users.extend(names.contains(name).then_some(workflow.slug));
        }
        Ok(users)
    }

    /// Replaces one of the same name.
    pub async fn set_endpoint(
        &self,
        by: &Permit<TrustEvidence>,
        mut endpoint: EndpointRow,
        credential: Credential,
    ) -> Result<()> {
        check_name(&endpoint.name)?;
        check_text("url", &endpoint.url, usize::MAX)?;
        self.courier.check_endpoint_url(&endpoint.url)?;
        let mut tenant = self.store.tenant(by.actor().tenant).await?;
        // Or another save could bring another server's credential, between the check and the write.
        tenant.lock_members().await?;
        let (same, others): (Vec<_>, Vec<_>) =
            tenant.endpoints().await?.into_iter().partition(|other| other.name == endpoint.name);
        check_room(others.len())?;
        let with_credential = same.into_iter().find(|old| old.header.is_some());
        let header = endpoint.header.take();
        match (credential, with_credential) {
            (Credential::New(credential), old) => {
                HeaderValue::try_from(credential.expose())
                    .map_err(|_| Problem::invalid("`credential` must be one line of text."))?;
                let old = old.filter(|old| Courier::is_same_server(&old.url, &endpoint.url));
                endpoint.header = Some(checked_header(header.or(old.and_then(|old| old.header)))?);
                tenant.put_endpoint(&endpoint).await?;
                let sealed =
                    self.courier.seal(tenant.id(), &endpoint.secret_name(), &credential)?;
                tenant.put_secret(&sealed).await?;
            }
            (Credential::Kept, Some(old)) if Courier::is_same_server(&old.url, &endpoint.url) => {
                endpoint.header = Some(checked_header(header.or(old.header))?);
                tenant.put_endpoint(&endpoint).await?;
            }
            (Credential::Kept, Some(_)) => {
                return Err(Problem::invalid(
                    "This URL is another server's, which is not sent the stored credential. Type \
                     its own, or choose to send none.",
                ));
            }
            (Credential::Kept | Credential::None, _) => {
                tenant.delete_endpoint(&endpoint.name).await?;
                tenant.put_endpoint(&endpoint).await?;
            }
        }
        // A query may hold a key.
        let detail = json!({"endpoint": endpoint.name, "url": endpoint.url.split('?').next()});
        record(tenant, by, AuditKind::EvidenceSourceSet, detail).await
    }

    pub async fn delete_endpoint(&self, by: &Permit<TrustEvidence>, name: &str) -> Result<()> {
        let mut tenant = self.store.tenant(by.actor().tenant).await?;
        if !is_slug(name) || !tenant.delete_endpoint(name).await? {
            return Err(unknown("endpoint"));
        }
        record(tenant, by, AuditKind::EvidenceSourceDelete, json!({"endpoint": name})).await
    }

    /// Replaces one of the same name.
    pub async fn trust_issuer(
        &self,
        by: &Permit<TrustEvidence>,
        mut issuer: IssuerRow,
    ) -> Result<()> {
        issuer.url = issuer.url.trim_end_matches('/').into();
        let IssuerRow { name, url, repository, definition, .. } = &issuer;
        check_name(name)?;
        check_text("url", url, MAX_CLAIM_CHARS)?;
        self.courier.check_secure_url(url)?;
        check_text("repository", repository, MAX_CLAIM_CHARS)?;
        check_text("definition", definition, MAX_CLAIM_CHARS)?;
        let is_pinned = definition.split_once('@').is_some_and(|(file, at)| {
            !file.is_empty()
                && !file.contains('*')
                && !at.trim_end_matches('*').contains('*')
                && !at.is_empty()
        });
        if !is_pinned {
            return Err(Problem::invalid(
                "`definition` must name a file and a ref as the token does, such as \
                 acme/ci/.github/workflows/test.yml@refs/heads/main. Only the ref may end in *.",
            ));
        }

        let mut tenant = self.store.tenant(by.actor().tenant).await?;
        check_room(tenant.issuers().await?.iter().filter(|other| other.name != *name).count())?;
        tenant.put_issuer(&issuer).await?;
        let detail =
            json!({"issuer": name, "url": url, "repository": repository, "definition": definition});
        record(tenant, by, AuditKind::EvidenceSourceSet, detail).await
    }

    pub async fn delete_issuer(&self, by: &Permit<TrustEvidence>, name: &str) -> Result<()> {
        let mut tenant = self.store.tenant(by.actor().tenant).await?;
        if !is_slug(name) || !tenant.delete_issuer(name).await? {
            return Err(unknown("issuer"));
        }
        record(tenant, by, AuditKind::EvidenceSourceDelete, json!({"issuer": name})).await
    }
}

fn unknown(kind: &str) -> Problem {
    Problem::new(Code::NotFound, format!("No {kind} has this name."))
}

fn checked_header(header: Option<String>) -> Result<String> {
    let header = header.unwrap_or(header::AUTHORIZATION.to_string());
    let name = HeaderName::try_from(&header).ok().filter(|name| !OWN_HEADERS.contains(name));
    let invalid = || Problem::invalid("`header` must name a header, such as Authorization.");
    name.map(|_| header).ok_or_else(invalid)
}

fn check_name(name: &str) -> Result<()> {
    if is_slug(name) && name.len() <= MAX_NAME_CHARS {
        return Ok(());
    }
    Err(Problem::invalid(format!("`name` must be 1 to {MAX_NAME_CHARS} of a-z, 0-9 and -.")))
}

fn check_text(field: &str, text: &str, limit: usize) -> Result<()> {
    if text.is_empty() || text.contains(char::is_control) {
        return Err(Problem::invalid(format!("`{field}` must be one line of text.")));
    }
    Problem::check_length(field, text, limit)
}

fn check_room(others: usize) -> Result<()> {
    if others < OF_EACH_KIND {
        return Ok(());
    }
    let message = format!("An organization may have {OF_EACH_KIND} of these. Delete one first.");
    Err(Problem::new(Code::LimitExceeded, message))
}

async fn record(
    mut tenant: TenantTx,
    by: &Permit<TrustEvidence>,
    kind: AuditKind,
    detail: Value,
) -> Result<()> {
    tenant.audit_detail(Initiator::Member(by.actor()), kind, tenant.id().uuid(), detail).await?;
    Ok(tenant.commit().await?)
}
