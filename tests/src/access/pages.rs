//! The routes outside the REST API: the console, OAuth, and URLs that carry their own secret.

use reqwest::Method;

use self::Entry::{Anybody, Bearer, Directory, Operator, OwnForm, Secret, SignedIn};
use super::{
    ROLES, World,
    cases::{ADMINS, OVERSEERS, WORKERS},
    things::{MARK, Things},
};
use crate::support::{Http, Response, browser::Browser, eventually};

#[derive(Clone, Copy)]
pub enum Entry {
    /// It shows nothing of any tenant's.
    Anybody,
    /// Anybody may post it, but only from one of our pages.
    OwnForm,
    Secret,
    Bearer,
    /// It takes the token for provisioning.
    Directory,
    Operator,
    SignedIn(&'static [&'static str]),
}

const OWNERS: &[&str] = &["owner"];
/// It rises with whatever a form does.
const DEEDS: &str = "select (select count(*) from audit_events where outcome = 'ok')
                          + (select count(*) from history)";

/// Each with the fields of its form.
pub const CASES: &[(&str, Entry, &str)] = &[
    ("POST /mcp", Bearer, ""),
    ("OPTIONS /mcp", Anybody, ""),
    ("POST /mcp/", Bearer, ""),
    ("OPTIONS /mcp/", Anybody, ""),
    ("GET /pictures/$guess", Secret, ""),
    ("GET /artifacts/$guess", Secret, ""),
    ("POST /artifact-uploads/$guess", Secret, ""),
    ("GET /files/$guess", Secret, ""),
    ("GET /workflow-downloads/$guess", Secret, ""),
    ("POST /workflow-uploads/$guess", Secret, ""),
    ("GET /workflow-invites/$guess", Anybody, ""),
    ("GET /.well-known/oauth-protected-resource", Anybody, ""),
    ("GET /.well-known/oauth-protected-resource/mcp", Anybody, ""),
    ("GET /.well-known/oauth-protected-resource/api/v1", Anybody, ""),
    ("GET /.well-known/oauth-authorization-server", Anybody, ""),
    ("GET /oauth/jwks", Anybody, ""),
    ("GET /oauth/authorize", Anybody, ""),
    ("POST /oauth/register", Anybody, ""),
    ("POST /oauth/token", Anybody, ""),
    ("POST /oauth/revoke", Anybody, ""),
    ("POST /oauth/consent", SignedIn(&ROLES), ""),
    ("GET /", Anybody, ""),
    ("GET /assets/console.css", Anybody, ""),
    ("GET /assets/console.js", Anybody, ""),
    ("GET /docs", Anybody, ""),
    ("GET /docs/=tools", Anybody, ""),
    ("GET /assets/mark.svg", Anybody, ""),
    ("GET /login", Anybody, ""),
    ("POST /login", OwnForm, ""),
    ("POST /logout", OwnForm, ""),
    ("GET /sso", Anybody, ""),
    ("GET /sso/=home/callback", Anybody, ""),
    ("GET /recover", Anybody, ""),
    ("POST /recover", OwnForm, "organization=home&recoveryKey=$guess"),
    ("GET /forgot", Anybody, ""),
    ("POST /forgot", OwnForm, ""),
    ("GET /invite/$guess", Secret, ""),
    ("POST /invite/$guess", Secret, "password=guessed+it"),
    ("GET /reset/$guess", Secret, ""),
    ("POST /reset/$guess", Secret, "password=guessed+it"),
    ("POST /switch", SignedIn(&ROLES), ""),
    ("GET /runs", SignedIn(&ROLES), ""),
    ("GET /runs/$run", SignedIn(&ROLES), ""),
    ("POST /runs/$run/stop", SignedIn(WORKERS), "reason=r"),
    ("POST /runs/$run/label", SignedIn(WORKERS), "label=l"),
    ("POST /runs/$run/recover", SignedIn(WORKERS), "node=work"),
    ("POST /runs/$run/owner", SignedIn(ADMINS), "member=member"),
    ("POST /runs/$run/fork", SignedIn(WORKERS), "step=1"),
    ("POST /runs/$run/rerun", SignedIn(WORKERS), "index=0"),
    ("GET /runs/$run/steps/=1", SignedIn(&ROLES), ""),
    ("GET /workflows/$workflow/preview", SignedIn(&ROLES), ""),
    ("GET /workflows/$workflow/migration", SignedIn(WORKERS), ""),
    ("POST /workflows/$workflow/migration", SignedIn(WORKERS), "move=1"),
    ("GET /knowledge", SignedIn(&ROLES), ""),
    ("GET /knowledge/item", SignedIn(&ROLES), ""),
    ("POST /knowledge/item", SignedIn(WORKERS), "path=docs/$fresh.md&text=t"),
    ("GET /prompts", SignedIn(&ROLES), ""),
    ("GET /prompts/=completion", SignedIn(&ROLES), ""),
    ("POST /prompts/=completion", SignedIn(ADMINS), "text=t"),
    ("GET /runs/$claimed/claims/$claim", SignedIn(&ROLES), ""),
    ("GET /pools", SignedIn(&ROLES), ""),
    ("POST /pools", SignedIn(ADMINS), "name=$fresh&members=admin"),
    ("GET /pools/$unmarked_pool", SignedIn(ADMINS), ""),
    ("POST /pools/$unmarked_pool", SignedIn(ADMINS), "members=admin"),
    ("GET /triggers", SignedIn(OVERSEERS), ""),
    (
        "POST /triggers",
        SignedIn(ADMINS),
        "name=$fresh&from=schedule&does=signal&on.cron=@yearly&signal.name=s&signal.key=k",
    ),
    ("GET /triggers/$unmarked_trigger", SignedIn(OVERSEERS), ""),
    ("POST /triggers/$unmarked_trigger", SignedIn(ADMINS), "action=pause"),
    ("GET /spend", SignedIn(&ROLES), ""),
    ("GET /inbox", SignedIn(&ROLES), ""),
    ("GET /inbox/$run", SignedIn(&ROLES), ""),
    ("POST /inbox/$run/answer", SignedIn(WORKERS), ""),
    ("POST /inbox/$run/reply", SignedIn(WORKERS), "text=t"),
    ("POST /inbox/$run/unlock", SignedIn(WORKERS), "pin=123456"),
    ("GET /workflows", SignedIn(&ROLES), ""),
    ("GET /workflows/new", SignedIn(WORKERS), ""),
    ("POST /workflows/new", SignedIn(WORKERS), "source=$definition"),
    ("GET /workflows/$workflow", SignedIn(&ROLES), ""),
    ("POST /workflows/$workflow/copy", SignedIn(WORKERS), ""),
    ("GET /workflows/$workflow/start", SignedIn(WORKERS), ""),
    ("POST /workflows/$workflow/start", SignedIn(WORKERS), "task=t"),
    ("GET /workflows/$workflow/source", SignedIn(&ROLES), ""),
    ("POST /workflows/$workflow/source", SignedIn(WORKERS), "source=$definition"),
    ("GET /workflows/$workflow/versions", SignedIn(&ROLES), ""),
    ("POST /workflows/$workflow/versions", SignedIn(WORKERS), "revision=1"),
    ("GET /workflows/$workflow/sharing", SignedIn(WORKERS), ""),
    ("POST /workflows/$workflow/sharing", SignedIn(WORKERS), "do=invite"),
    ("GET /workflows/$workflow/insights", SignedIn(&ROLES), ""),
    ("GET /webhooks", SignedIn(OVERSEERS), ""),
    ("POST /webhooks", SignedIn(ADMINS), "url=http://127.0.0.1:9/&event=run.waiting"),
    ("POST /webhooks/$webhook/delete", SignedIn(ADMINS), ""),
    ("POST /webhooks/$webhook/enable", SignedIn(ADMINS), ""),
    ("POST /webhooks/$webhook/test", SignedIn(ADMINS), ""),
    ("POST /webhooks/$webhook/redeliver", SignedIn(ADMINS), ""),
    ("GET /audit", SignedIn(OVERSEERS), ""),
    ("GET /audit/export", SignedIn(OVERSEERS), ""),
    ("POST /audit/verify", SignedIn(OVERSEERS), ""),
    ("GET /usage", SignedIn(OVERSEERS), ""),
    ("GET /operator", Anybody, ""),
    ("POST /operator", OwnForm, ""),
    ("POST /operator/tenants", Operator, "slug=$fresh&email=o@example.com"),
    ("GET /operator/tenants/=home", Operator, ""),
    ("POST /operator/tenants/=home", Operator, "do=resume"),
    ("GET /connections", SignedIn(&ROLES), ""),
    ("POST /connections/tokens", SignedIn(&ROLES), "name=t&scope=runs&expiresIn=30d"),
    ("POST /connections/tokens/$token/revoke", SignedIn(&ROLES), ""),
    ("POST /connections/grants/$grant/revoke", SignedIn(&ROLES), ""),
    ("GET /account", SignedIn(&ROLES), ""),
    ("POST /account/password", SignedIn(&ROLES), "current=correct+horse&new=correct+horse"),
    ("POST /account/channels/=webhook", SignedIn(&ROLES), "url=http://127.0.0.1:9/"),
    ("POST /account/channels/=webhook/test", SignedIn(&ROLES), ""),
    ("POST /account/channels/=webhook/delete", SignedIn(&ROLES), ""),
    ("GET /runs/$run/decisions", SignedIn(&ROLES), ""),
    ("POST /runs/$run/decisions", SignedIn(WORKERS), "kind=note&text=t"),
    ("GET /proposals", SignedIn(&ROLES), ""),
    ("POST /proposals/$proposal", SignedIn(WORKERS), "action=dismiss"),
    ("GET /members", SignedIn(OVERSEERS), ""),
    ("POST /members/invitations", SignedIn(ADMINS), "email=$fresh@example.com&role=member"),
    ("POST /members/service-accounts", SignedIn(ADMINS), "name=$fresh&role=member"),
    ("GET /members/$account", SignedIn(OVERSEERS), ""),
    ("POST /members/$account/role", SignedIn(ADMINS), "role=auditor"),
    ("POST /members/$account/block", SignedIn(ADMINS), ""),
    ("POST /members/$account/unblock", SignedIn(ADMINS), ""),
    ("POST /members/$account/remove", SignedIn(ADMINS), ""),
    ("POST /members/$person/reset-link", SignedIn(ADMINS), ""),
    ("POST /members/$account/tokens", SignedIn(ADMINS), "name=t&scope=runs&expiresIn=30d"),
    ("POST /members/=owner/tokens/$token/revoke", SignedIn(ADMINS), ""),
    ("POST /members/=owner/grants/$grant/revoke", SignedIn(ADMINS), ""),
    ("POST /attestations/$tenant/$run/$guess", Secret, ""),
    ("POST /hooks/$tenant/$guess", Secret, ""),
    ("GET /approvals/$held/=1", SignedIn(&ROLES), ""),
    ("POST /approvals/$held/=1/reveal", SignedIn(WORKERS), ""),
    ("POST /approvals/$held/=1", SignedIn(WORKERS), "decision=approve&subjectHash=$subject_hash"),
    ("GET /confirmations/$confirmation", SignedIn(ADMINS), ""),
    ("POST /confirmations/$confirmation", SignedIn(ADMINS), ""),
    ("POST /confirmations/$confirmation/decline", SignedIn(ADMINS), ""),
    ("GET /protection", SignedIn(WORKERS), ""),
    ("GET /protection/$workflow", SignedIn(WORKERS), ""),
    ("POST /protection/$workflow", SignedIn(WORKERS), "action=protect"),
    ("GET /settings/evidence", SignedIn(OVERSEERS), ""),
    ("POST /settings/evidence/endpoints", SignedIn(ADMINS), "name=ci&url=https://ci.example/"),
    ("POST /settings/evidence/endpoints/=ci/delete", SignedIn(ADMINS), ""),
    ("POST /settings/evidence/endpoints/=ci/test", SignedIn(ADMINS), ""),
    ("POST /settings/evidence/issuers", SignedIn(ADMINS), "provider=github"),
    ("POST /settings/evidence/issuers/=ci/delete", SignedIn(ADMINS), ""),
    ("POST /settings/evidence/issuers/=ci/test", SignedIn(ADMINS), ""),
    ("GET /settings/sso", SignedIn(OVERSEERS), ""),
    ("POST /settings/sso", SignedIn(OWNERS), ""),
    ("POST /settings/sso/delete", SignedIn(OWNERS), ""),
    ("POST /settings/sso/test", SignedIn(OWNERS), ""),
    ("POST /settings/sso/requirement", SignedIn(OWNERS), "required=false"),
    ("POST /settings/sso/recovery-key", SignedIn(OWNERS), ""),
    ("GET /settings/provisioning", SignedIn(OVERSEERS), ""),
    ("POST /settings/provisioning", SignedIn(OWNERS), ""),
    ("POST /settings/provisioning/delete", SignedIn(OWNERS), ""),
    ("GET /scim/v2/ServiceProviderConfig", Directory, ""),
    ("GET /scim/v2/ResourceTypes", Directory, ""),
    ("GET /scim/v2/ResourceTypes/=User", Directory, ""),
    ("GET /scim/v2/Schemas", Directory, ""),
    ("GET /scim/v2/Schemas/=none", Directory, ""),
    ("GET /scim/v2/Users", Directory, ""),
    ("POST /scim/v2/Users", Directory, ""),
    ("POST /scim/v2/.search", Directory, ""),
    ("POST /scim/v2/Users/.search", Directory, ""),
    ("GET /scim/v2/Users/$person", Directory, ""),
    ("PUT /scim/v2/Users/$person", Directory, ""),
    ("PATCH /scim/v2/Users/$person", Directory, ""),
    ("DELETE /scim/v2/Users/$person", Directory, ""),
    ("GET /scim/v2/Groups", Directory, ""),
    ("POST /scim/v2/Groups", Directory, ""),
];

struct Visit {
    method: Method,
    path: String,
    fields: Vec<(String, String)>,
}

impl Visit {
    async fn by(&self, browser: &Browser, more: &[(&str, &str)], token: Option<&str>) -> Response {
        let fields = self.fields.iter().map(|(name, value)| (&**name, &**value));
        let fields: Vec<_> = more.iter().copied().chain(fields).collect();
        let request = match self.method {
            Method::POST => browser.form(&self.path, &fields).await,
            _ => browser.request(self.method.clone(), &self.path),
        };
        match token {
            Some(token) => Http::send(request.bearer_auth(token)).await,
            None => browser.send(request).await,
        }
    }
}

fn is_turned_away(page: &Response) -> bool {
    let is_given_back = page.status == 403 && page.text.contains("Your sign-in has ended");
    is_given_back || page.status == 303 && page.header("location").starts_with("/login")
}

#[tokio::test]
async fn each_page_serves_only_those_who_may_open_it() {
    let (world, mut faults) = (World::start().await, Vec::new());
    let ((owner, agent), nobody) = (world.owner(), Browser::new(&world.server));
    let operator = Browser::new(&world.server);
    operator.submit("/operator", &[("token", &world.operator().token)]).await.redirect();
    let home = Things::of(&world).name("$tenant").await;
    let claims_token = Things::of(&world).name("$claims_token").await;
    Things::of(&world).name("$run $proposal $token $account").await;

    for (line, entry, fields) in CASES {
        let mut things = Things::of(&world);
        let (named, fields) = (things.name(line).await, things.name(fields).await);
        let (method, path) = named.split_once(' ').unwrap();
        let fields = url::form_urlencoded::parse(fields.as_bytes()).into_owned().collect();
        let visit = Visit { method: method.parse().unwrap(), path: path.into(), fields };
        let mut expect = |who: &str, page: Response, is_right: &dyn Fn(&Response) -> bool| {
            if !is_right(&page) {
                faults.push(format!("{line}, by {who}: {} {}", page.status, page.text));
            }
        };
        let is_harmless = |page: &Response| page.status != 500 && !page.text.contains(MARK);
        let (unknown, is_post) = (visit.by(&nobody, &[], None).await, visit.method == Method::POST);
        if is_post && matches!(entry, OwnForm | SignedIn(_)) {
            let forged = visit.by(owner, &[("csrf", "")], None).await;
            expect("another site", forged, &|page| page.status == 403);
        }
        match entry {
            Anybody | OwnForm => expect("nobody", unknown, &is_harmless),
            Secret => expect("a guess", unknown, &|page| page.status == 404),
            Bearer => expect("a cookie", visit.by(owner, &[], None).await, &|it| it.status == 401),
            Directory => {
                expect("a cookie", visit.by(owner, &[], None).await, &|it| it.status == 401);
                for token in [&agent.http.token, &claims_token, &world.operator().token] {
                    let other = visit.by(&nobody, &[], Some(token)).await;
                    expect("another token", other, &|it| it.status == 401);
                }
                let names_ours = things.are_named();
                let theirs = world.stranger.0.submit("/settings/provisioning", &[]).await.secret();
                expect(
                    "a stranger's directory",
                    visit.by(&nobody, &[], Some(&theirs)).await,
                    &|it| {
                        is_harmless(it)
                            && !it.text.contains("home.example")
                            && (!names_ours || it.status >= 400)
                    },
                );
                let ours = owner.submit("/settings/provisioning", &[]).await.secret();
                expect("our directory", visit.by(&nobody, &[], Some(&ours)).await, &|it| {
                    ![401, 403, 500].contains(&it.status)
                });
            }
            Operator => {
                expect("nobody", unknown, &|page| page.status == 403);
                expect("an owner", visit.by(owner, &[], None).await, &|page| page.status == 403);
                let pass = operator.cookies.lock().unwrap()["clew_operator"].clone();
                nobody.cookies.lock().unwrap().insert("clew_operator".into(), pass);
                expect("another browser", visit.by(&nobody, &[], None).await, &|it| {
                    it.status == 403
                });
                expect("the operator", visit.by(&operator, &[], None).await, &|it| it.status < 400);
            }
            SignedIn(roles) => {
                expect("nobody", unknown, &is_turned_away);
                for token in [&agent.http.token, &claims_token] {
                    let bearer = visit.by(&nobody, &[("tenant", &home)], Some(token)).await;
                    expect("a token", bearer, &is_turned_away);
                }
                for (low, _) in world.others_than(roles) {
                    expect("a low role", visit.by(low, &[], None).await, &|it| it.status == 403);
                }
                let stranger = &world.stranger.0;
                if is_post {
                    let posing = visit.by(stranger, &[("tenant", &home)], None).await;
                    expect("a stranger who names us", posing, &|page| page.status == 404);
                }
                let names_ours = things.are_named();
                let finds_nothing =
                    |it: &Response| is_harmless(it) && (!names_ours || it.status == 404);
                expect("a stranger", visit.by(stranger, &[], None).await, &finds_nothing);
                // A form that is filled in badly, or does not suit the run, has got through too.
                let showing = "5".repeat(64);
                let showing = [("showing", &*showing)];
                let first = visit.by(owner, &showing, None).await;
                if is_post && first.status < 400 && *line != "POST /account/password" {
                    let before = world.server.number(DEEDS).await;
                    let again = visit.by(owner, &showing, None).await;
                    let is_idle = world.server.number(DEEDS).await == before;
                    expect("a reload", again, &|page| page.status < 400 && is_idle);
                }
                if is_post {
                    expect("a bookmark", owner.get(path).await, &|page| page.status != 405);
                }
                expect("the owner", first, &|page| match page.status {
                    400 | 409 => true,
                    404 => !names_ours,
                    status => status < 400 && !is_turned_away(page),
                });
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));

    let run = Things::of(&world).name("/runs/$run").await;
    for ((browser, _), status) in world.people.iter().zip([200, 200, 404, 200]) {
        assert_eq!(browser.get(&run).await.status, status, "a member sees only their own runs");
    }

    let refused = "select count(*) from audit_events
                   where kind = 'call:refused' and outcome = 'FORBIDDEN' and detail ~ 'POST /settings/sso\"'";
    let is_audited = async || (world.server.number(refused).await == 3).then_some(());
    eventually("each low role's refusal is in the audit history", is_audited).await;
}
