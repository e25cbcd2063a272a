//! Talking to a provider: the authorization code flow, with PKCE, a state and a nonce.

use std::{error::Error, iter, pin::Pin};

use clew_delivery::{Courier, SendError};
use clew_identity::Ticket;
use clew_protocol::{Code, Problem, Result, excerpt};
use clew_runtime::Sensitive;
use clew_store::ProviderRow;
use oauth2::{
    AsyncHttpClient, AuthType, AuthorizationCode, ClientId, ClientSecret, CsrfToken,
    EndpointMaybeSet, EndpointNotSet, EndpointSet, HttpRequest, HttpResponse, PkceCodeChallenge,
    PkceCodeVerifier, RedirectUrl, RequestTokenError, Scope, TokenResponse as _,
    basic::{BasicErrorResponse, BasicErrorResponseType},
};
use openidconnect::{
    IdToken, IdTokenClaims, IssuerUrl, Nonce, TokenResponse as _,
    core::{
        CoreAuthenticationFlow, CoreClient, CoreClientAuthMethod, CoreGenderClaim,
        CoreJweContentEncryptionAlgorithm, CoreJwsSigningAlgorithm, CoreProviderMetadata,
        CoreUserInfoClaims,
    },
};

use super::address::{Claims, OwnClaims};

type Token =
    IdToken<OwnClaims, CoreGenderClaim, CoreJweContentEncryptionAlgorithm, CoreJwsSigningAlgorithm>;

type Client = CoreClient<
    EndpointSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointMaybeSet,
    EndpointMaybeSet,
>;

pub(super) struct Provider {
    client: Client,
    setup: ProviderRow,
    http: Http,
}

/// Who the provider says has signed in.
pub(super) struct Person {
    pub(super) subject: String,
    pub(super) name: Option<String>,
    pub(super) claims: Claims,
    /// Why the userinfo endpoint has not completed `claims`. Only a first sign-in needs them.
    pub(super) unanswered: Option<Problem>,
}

impl Provider {
    pub(super) async fn discover(
        courier: Courier,
        setup: &ProviderRow,
        secret: Option<Sensitive>,
        redirect: String,
    ) -> Result<Self> {
        let http = Http(courier);
        let issuer = IssuerUrl::new(setup.issuer.clone()).map_err(Problem::internal)?;
        let metadata = CoreProviderMetadata::discover_async(issuer, &http).await;
        let metadata = metadata.map_err(|error| failed("describe itself", &error))?;
        if metadata.jwks().keys().is_empty() {
            return Err(Problem::new(
                Code::DeliveryFailed,
                "The identity provider publishes no keys.",
            ));
        }
        let takes_basic = metadata
            .token_endpoint_auth_methods_supported()
            .is_none_or(|methods| methods.contains(&CoreClientAuthMethod::ClientSecretBasic));
        let secret = secret.map(|secret| ClientSecret::new(secret.expose().into()));
        let id = ClientId::new(setup.client_id.clone());
        let client = CoreClient::from_provider_metadata(metadata, id, secret)
            .set_redirect_uri(RedirectUrl::new(redirect).map_err(Problem::internal)?)
            .set_auth_type(if takes_basic { AuthType::BasicAuth } else { AuthType::RequestBody });
        Ok(Self { client, setup: setup.clone(), http })
    }

    pub(super) fn sign_in_url(&self, secret: &Ticket) -> String {
        let (state, nonce) = (CsrfToken::new(secret.derive("state").expose()), nonce(secret));
        let request = self
            .client
            .authorize_url(CoreAuthenticationFlow::AuthorizationCode, || state, || nonce)
            .add_scopes(["email", "profile"].map(|scope| Scope::new(scope.into())))
            .set_pkce_challenge(PkceCodeChallenge::from_code_verifier_sha256(&verifier(secret)));
        request.url().0.into()
    }

    /// Redeems a code that was never issued. By RFC 6749, section 5.2, a client that the provider
    /// knows is told that the code is wrong, and any other that it is itself.
    pub(super) async fn try_client(&self) -> Result<()> {
        let (task, made_up) = ("take Clew's client id and secret", Ticket::generate());
        let exchange = self.client.exchange_code(AuthorizationCode::new(made_up.expose()));
        let exchange = exchange.map_err(|error| failed(task, &error))?;
        match exchange.set_pkce_verifier(verifier(&made_up)).request_async(&self.http).await {
            Err(error) if is_bad_code(&error) => Ok(()),
            Err(error) => Err(failed(task, &error)),
            Ok(_) => {
                Err(Problem::new(Code::DeliveryFailed, "The provider has taken a made-up code."))
            }
        }
    }

    pub(super) async fn identify(
        &self,
        secret: &Ticket,
        callback: &Callback<'_>,
    ) -> Result<Person> {
        let code =
            callback.code.filter(|_| callback.iss.is_none_or(|iss| iss == self.setup.issuer));
        let code = code.ok_or_else(|| {
            let reason = excerpt(callback.error.unwrap_or("no usable code"), 60);
            Problem::new(Code::Forbidden, format!("The provider did not sign you in: {reason}."))
        })?;
        let exchange = self.client.exchange_code(AuthorizationCode::new(code.into()));
        let exchange = exchange.map_err(|error| failed("issue tokens", &error))?;
        let tokens = exchange.set_pkce_verifier(verifier(secret)).request_async(&self.http).await;
        // Anybody can come back with a wrong code, so that is not held against the provider.
        let tokens = tokens.map_err(|error| {
            match (is_bad_code(&error), failed("issue tokens", &error)) {
                (true, problem) => Problem::new(Code::Forbidden, problem.message),
                (false, problem) => problem,
            }
        })?;

        let no_token = || Problem::new(Code::DeliveryFailed, "The provider sent no ID token.");
        let id_token = tokens.id_token().ok_or_else(no_token)?;
        let token = self.verify(&id_token.to_string(), secret)?;
        let mut person = Person {
            subject: token.subject().to_string(),
            name: token.name().and_then(|name| name.get(None)).map(|name| name.to_string()),
            claims: Claims {
                email: token.email().map(|email| email.to_string()),
                email_verified: token.email_verified(),
                preferred_username: token.preferred_username().map(|name| name.to_string()),
                own: token.additional_claims().clone(),
            },
            unanswered: None,
        };

        let subject = Some(token.subject().clone());
        if person.claims.need_userinfo(&self.setup)
            && let Ok(request) = self.client.user_info(tokens.access_token().clone(), subject)
        {
            match request.request_async(&self.http).await {
                Ok(info) => person.learn(&info),
                Err(error) => person.unanswered = Some(failed("say who you are", &error)),
            }
        }
        Ok(person)
    }

    /// Zitadel names its project, and that project's other clients, as audiences too. So those are
    /// allowed in a token that says that it was issued to Clew.
    fn verify(
        &self,
        token: &str,
        secret: &Ticket,
    ) -> Result<IdTokenClaims<OwnClaims, CoreGenderClaim>> {
        let task = "send a valid ID token";
        let token: Token = token.parse().map_err(|error| failed(task, &error))?;
        let rules = self.client.id_token_verifier().set_other_audience_verifier_fn(|_| true);
        let claims = token.into_claims(&rules, &nonce(secret));
        let claims = claims.map_err(|error| failed(task, &error))?;
        if claims.audiences().len() > 1
            && claims.authorized_party() != Some(self.client.client_id())
        {
            let message =
                "The ID token has several audiences, and its `azp` is not Clew's client id.";
            return Err(Problem::new(Code::DeliveryFailed, message));
        }
        Ok(claims)
    }
}

impl Person {
    /// An address and the word on it are taken together, or one could verify another.
    fn learn(&mut self, info: &CoreUserInfoClaims) {
        if info.email().is_some() {
            self.claims.email = info.email().map(|email| email.to_string());
            self.claims.email_verified = info.email_verified();
        } else if info.email_verified() == Some(false) {
            self.claims.email_verified = Some(false);
        }
        let name = info.name().and_then(|name| name.get(None)).map(|name| name.to_string());
        self.name = self.name.take().or(name);
    }
}

pub(super) fn is_state_of(secret: &Ticket, state: Option<&str>) -> bool {
    state.is_some_and(|state| secret.derive("state").is_spelt(state))
}

fn nonce(secret: &Ticket) -> Nonce {
    Nonce::new(secret.derive("nonce").expose())
}

fn verifier(secret: &Ticket) -> PkceCodeVerifier {
    PkceCodeVerifier::new(secret.derive("verifier").expose())
}

fn is_bad_code<E: Error>(error: &RequestTokenError<E, BasicErrorResponse>) -> bool {
    matches!(error, RequestTokenError::ServerResponse(it) if *it.error() == BasicErrorResponseType::InvalidGrant)
}

fn failed(task: &str, error: &(dyn Error + 'static)) -> Problem {
    let causes = iter::successors(Some(error), |&error| error.source()).map(ToString::to_string);
    let causes = causes.collect::<Vec<_>>().join(": ");
    let causes = excerpt(causes.trim_end_matches('.'), 300);
    Problem::new(Code::DeliveryFailed, format!("The identity provider did not {task}. {causes}."))
}

/// The server's one outbound client, with its address guard.
struct Http(Courier);

impl<'c> AsyncHttpClient<'c> for Http {
    type Error = SendError;
    type Future = Pin<Box<dyn Future<Output = Result<HttpResponse, SendError>> + Send + 'c>>;

    fn call(&'c self, request: HttpRequest) -> Self::Future {
        Box::pin(self.0.fetch(request))
    }
}

/// The query with which a provider sends a browser back.
#[derive(Default)]
pub struct Callback<'a> {
    pub state: Option<&'a str>,
    pub code: Option<&'a str>,
    pub iss: Option<&'a str>,
    pub error: Option<&'a str>,
}
