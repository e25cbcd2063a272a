//! Forms that come late, that meet another's save, or that leave a secret empty.

use reqwest::Method;
use serde_json::json;

use super::{send, typed};
use crate::support::{
    ALLOW_LOOPBACK, Response, Server, assert_contains,
    browser::{Browser, PASSWORD, encode},
    call,
};

const ITEM: &str = "/knowledge/item";
const ENDPOINTS: &str = "/settings/evidence/endpoints";

/// Posts as a browser does from a page of `origin`, whatever its cookie has become since.
async fn post(
    person: &Browser,
    origin: &str,
    page: &Response,
    to: &str,
    fields: &[(&str, &str)],
) -> Response {
    let guard = [("csrf", page.field("csrf")), ("tenant", page.field("tenant"))];
    let request = person.request(Method::POST, to).header("origin", origin);
    person.send(request.body(encode(&[fields, &guard].concat()))).await
}

#[tokio::test]
async fn a_form_that_outlives_its_sign_in_is_given_back() {
    let server = Server::start().await;
    let (owner, here) = (server.owner_of("acme").await, &server.url);
    let (open, text) = (owner.get(ITEM).await, "\n# A </textarea> & \"more\"\n");
    let fields = [("path", "docs/long.md"), ("text", text)];
    server
        .number("with ended as (delete from sign_ins returning 1) select count(*) from ended")
        .await;

    let kept = post(&owner, here, &open, ITEM, &fields).await;
    kept.refuses(403, "Your sign-in has ended");
    assert_eq!((&*typed(&kept, "text"), kept.field("path")), (text, "docs/long.md"));
    let secret = post(&owner, here, &open, ENDPOINTS, &[("credential", "Bearer hunter2")]).await;
    assert!(secret.text.contains("credential, once more") && !secret.text.contains("hunter2"));
    let long = post(&owner, here, &open, ITEM, &[("text", &"x".repeat(1 << 20))]).await;
    long.refuses(403, "reload this");

    owner.sign_in("owner@acme.example", PASSWORD).await.redirect();
    let foreign = post(&owner, "https://elsewhere.example", &kept, ITEM, &fields).await;
    assert!(foreign.status == 403 && !foreign.text.contains("csrf"), "{}", foreign.text);
    let ready = post(&owner, here, &kept, ITEM, &fields).await;
    ready.refuses(403, "You are now <bdi>owner@acme.example");
    assert_eq!(server.audited("knowledge:change").await, 0);
    let saved = send(&owner, &ready, ITEM, &[("text", &typed(&ready, "text"))]).await;
    assert_eq!(typed(&owner.get(saved.redirect()).await, "text"), text);

    let late = owner.submit("/operator/tenants", &[("slug", "shop")]).await;
    assert_eq!((late.status, late.field("slug")), (403, "shop"));
}

#[tokio::test]
async fn a_save_replaces_only_what_its_person_has_seen() {
    let server = Server::with(&[ALLOW_LOOPBACK]).await;
    let owner = server.owner_of("acme").await;
    let new = async |path, text: &str| owner.submit(ITEM, &[("path", path), ("text", text)]).await;
    let page = new("docs/a.md", "Theirs").await.redirect().to_owned();
    let second = new("docs/a.md", "Mine").await;
    second.refuses(409, "There is a doc <code>a</code> already");
    assert_eq!(typed(&second, "text"), "Mine");

    for (page, to, removal) in
        [(&*page, ITEM, "remove"), ("/prompts/rules", "/prompts/rules", "reset")]
    {
        let open = owner.get(page).await;
        send(&owner, &open, to, &[("text", "First")]).await.redirect();
        let refused = send(&owner, &open, to, &[("text", "Second")]).await;
        refused.refuses(409, "<del>First");
        assert_eq!(typed(&owner.get(page).await, "text"), "First");
        send(&owner, &refused, to, &[("text", &typed(&refused, "text"))]).await.redirect();
        assert_eq!(send(&owner, &refused, to, &[(removal, "1")]).await.status, 409);
        assert_eq!(typed(&owner.get(page).await, "text"), "Second");
        send(&owner, &owner.get(page).await, to, &[(removal, "1")]).await.redirect();
        assert!(!owner.get(page).await.text.contains("Second"));
    }

    let skill = |body| format!("---\nname: tidy\ndescription: Tidying\n---\n{body}");
    let agent = owner.token(&["runs"]).await;
    agent.call("context", call("propose", json!({"text": skill("Proposed")}))).await;
    let proposal = format!(
        "/proposals/{}",
        owner.get("/proposals").await.between("action=\"/proposals/", '"')[0]
    );
    let page = new("skills/tidy/SKILL.md", &skill("Written")).await.redirect().to_owned();
    let refused = owner.submit(&proposal, &[("action", "promote")]).await;
    refused.refuses(409, "Written");
    owner
        .submit(&proposal, &[("action", "promote"), ("over", refused.field("over"))])
        .await
        .redirect();
    assert_contains(&typed(&owner.get(&page).await, "text"), &["Proposed"]);

    let save =
        async |url, more| owner.submit(ENDPOINTS, &[("name", "ci"), ("url", url), more]).await;
    let stored = async || {
        let sql = "select count(*) from evidence_endpoints e join secrets s
                   on (s.tenant_id, s.name) = (e.tenant_id, e.secret_name) where header is not null";
        server.number(sql).await
    };
    save("http://127.0.0.1:1/a", ("credential", "Bearer one")).await.redirect();
    save("http://127.0.0.1:1/{commit}", ("credential", " ")).await.redirect();
    save("http://127.0.0.1:2/a", ("credential", "")).await.refuses(400, "another server");
    assert_contains(&owner.get("/settings/evidence").await.text, &["127.0.0.1:1/{commit}"]);
    assert_eq!(stored().await, 1);
    save("http://127.0.0.1:2/a", ("anonymous", "1")).await.redirect();
    assert_eq!(stored().await, 0);
}
