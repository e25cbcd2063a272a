//! A CI job's word, under its issuer's signature.
//!
//! Any job of any repository can have a token for any audience. So beside the signature, the
//! token must name the repository and the CI definition that an administrator has pinned, the
//! commit that the run waits on, and this one visit as its audience.

mod keys;

use std::net::IpAddr;

use clew_protocol::{
    Actor, Code, Intervened, Intervention, Problem, Result, TenantId, excerpt, links, stored,
};
use clew_runtime::Sensitive;
use clew_store::{AuditKind, CiProvider, Delivery, Initiator, IssuerRow, Receiver, Visit};
use clew_workflow::Awaited;
use jsonwebtoken::{Algorithm, Validation, errors::ErrorKind};
use serde_json::{Map, Value, json};

pub(crate) use self::keys::KeySets;
use crate::Gates;

const MAX_SUMMARY_CHARS: usize = 2_000;

type Claims = Map<String, Value>;
type IsRight<'a> = &'a dyn Fn(&str) -> bool;

pub struct Attestation {
    pub token: Sensitive,
    pub passed: bool,
    pub summary: String,
}

/// What a provider calls the repository, the CI definition and the job's run.
fn claim_names(provider: CiProvider) -> [&'static str; 3] {
    match provider {
        CiProvider::GitHub => ["repository", "job_workflow_ref", "run_id"],
        CiProvider::GitLab => ["project_path", "ci_config_ref_uri", "job_id"],
    }
}

impl Gates {
    pub async fn attest(
        &self,
        tenant: TenantId,
        at: Visit,
        address: Option<IpAddr>,
        Attestation { token, passed, summary }: Attestation,
    ) -> Result<Intervened> {
        Problem::check_length("summary", &summary, MAX_SUMMARY_CHARS)?;
        let (issuer, commit) = self.expected(tenant, at).await?;
        let record = |problem: Option<&Problem>| {
            let error = problem.map(|problem| problem.message.clone());
            let delivery = Delivery::now("attestation", error, Some(at.run));
            self.courier.record(tenant, Receiver::Issuer(&issuer.name), delivery)
        };
        let claims = self.verify(&issuer, token.expose().trim()).await;
        if let Err(problem) = &claims {
            record(Some(problem)).await;
        }
        let claims = claims?;
        let audience =
            format!("{}{}", self.public_url, links::attestation(tenant, at.run, at.number));
        let checked = check_claims(&claims, &issuer, &commit, &audience);
        record(checked.as_ref().err()).await;
        if let Err(problem) = checked {
            let mut tenant = self.store.tenant(tenant).await?;
            let (by, kind) = (Initiator::Stranger(address), AuditKind::AttestationRefuse);
            tenant.audit_refusal(by, kind, at.run.uuid(), problem.code).await?;
            tenant.commit().await?;
            return Err(problem);
        }

        let [repository, definition, job] =
            claim_names(issuer.provider).map(|name| claims.get(name));
        let details = json!({
            "by": issuer.name,
            "summary": summary,
            "commit": commit,
            "repository": repository,
            "definition": definition,
            "job": job,
        });
        // The engine records it for the run's owner, with no credential.
        let attest = Intervention::Attest { visit: at.number, passed, details };
        self.runs.intervene(Actor::operator(tenant, address), at.run, attest).await
    }

    /// The issuer that is to attest, and the commit.
    async fn expected(&self, tenant: TenantId, at: Visit) -> Result<(IssuerRow, String)> {
        let unknown =
            || Problem::new(Code::NotFound, "No run waits for an attestation at this audience.");
        let mut tenant = self.store.tenant(tenant).await?;
        let hold = tenant.hold(at.run, Some(at.number)).await?.ok_or_else(unknown)?;
        let Awaited::Attestation { issuer: name, commit } = stored(&hold.awaited)? else {
            return Err(unknown());
        };
        if !tenant.is_in_service().await? {
            return Err(Problem::tenant_suspended());
        }
        if hold.result.is_some() {
            let message = "This visit has had its result, or has expired. Nothing was changed.";
            return Err(Problem::new(Code::WaitOver, message));
        }
        let issuer = tenant.issuers().await?.into_iter().find(|issuer| issuer.name == name);
        Ok((issuer.ok_or_else(|| refused(format!("No issuer \"{name}\" is trusted.")))?, commit))
    }

    /// The claims of a token that the issuer has signed, and that is current.
    async fn verify(&self, issuer: &IssuerRow, token: &str) -> Result<Claims> {
        let header =
            jsonwebtoken::decode_header(token).map_err(|_| refused("The token is not a JWT."))?;
        let unsigned = || refused("The token is not signed by the trusted issuer.");
        let id = header.kid.ok_or_else(unsigned)?;
        let key = self.key_sets.key(&self.courier, &issuer.url, &id).await?.ok_or_else(unsigned)?;
        // Both providers sign with this one.
        let mut rules = Validation::new(Algorithm::RS256);
        rules.set_issuer(&[&issuer.url]);
        rules.set_required_spec_claims(&["exp", "iss"]);
        (rules.validate_nbf, rules.validate_aud) = (true, false);
        match jsonwebtoken::decode(token, &key, &rules) {
            Ok(token) => Ok(token.claims),
            Err(error) => Err(match error.kind() {
                ErrorKind::ExpiredSignature | ErrorKind::ImmatureSignature => {
                    refused("The token has expired, or is not valid yet.")
                }
                _ => unsigned(),
            }),
        }
    }
}

fn refused(why: impl std::fmt::Display) -> Problem {
    Problem::new(Code::Forbidden, format!("The attestation is refused. {why}"))
}

/// A refusal quotes the token's own claim, and never what was expected.
fn check_claims(claims: &Claims, issuer: &IssuerRow, commit: &str, audience: &str) -> Result<()> {
    let [repository, definition, _] = claim_names(issuer.provider);
    let is_pinned = |claim: &str| match issuer.definition.strip_suffix('*') {
        Some(prefix) => claim.starts_with(prefix),
        None => claim == issuer.definition,
    };
    let checks: [(_, IsRight<'_>, _); 4] = [
        ("aud", &|claim| claim == audience, "this visit's audience"),
        (repository, &|claim| claim == issuer.repository, "the pinned repository"),
        (definition, &is_pinned, "the pinned CI definition"),
        (
            "sha",
            &|claim| claim.eq_ignore_ascii_case(commit.trim()),
            "the commit that the run waits on",
        ),
    ];
    for (name, is_right, what) in checks {
        // A token for several audiences would attest for several runs.
        let claim = match claims.get(name) {
            Some(Value::Array(all)) if all.len() == 1 => all.first(),
            claim => claim,
        };
        let claim = claim.and_then(Value::as_str).unwrap_or_default();
        if claim.is_empty() || !is_right(claim) {
            return Err(refused(format_args!(
                "Its `{name}`, \"{}\", is not {what}.",
                excerpt(claim, 300)
            )));
        }
    }
    Ok(())
}
