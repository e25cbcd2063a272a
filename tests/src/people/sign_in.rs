//! Passwords, cookies and forms.

use std::os::unix::fs::PermissionsExt;

use futures_util::future::join_all;

use super::{mailed_link, server_with_mail};
use crate::support::{
    Server, assert_contains,
    browser::{Browser, PASSWORD},
    eventually,
};

const OWNER: &str = "owner@acme.example";

#[tokio::test]
async fn the_first_owner_gets_in_by_the_link_that_clew_up_keeps_out_of_its_log() {
    let mut server = Server::start().await;
    let (link, browser) = (server.token("password-link"), Browser::new(&server));
    let (file, log) = (server.data_dir.join("password-link"), server.output());
    assert!(log.contains(file.to_str().unwrap()) && !log.contains("/invite/"), "{log}");
    assert_eq!(std::fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    assert_contains(&browser.get(&link).await.text, &["Join default", "owner@localhost"]);
    browser.use_link(&link, "short").await.refuses(400, "8 to 1024");
    browser.use_link(&link, PASSWORD).await.redirect();
    assert_eq!(browser.tenants().await, ["default"]);
    assert_contains(&browser.get("/connections").await.text, &["agent-token"]);
    Browser::new(&server).use_link(&link, "another password").await.refuses(404, "has been used");

    server.restart_with(&[]).await;
    assert!(!file.exists());
    server.signed_in("owner@localhost", PASSWORD).await;
}

#[tokio::test]
async fn a_sign_in_is_a_new_guarded_cookie_that_ends_at_sign_out() {
    let server = Server::with(&[("CLEW_PUBLIC_URL", "https://clew.example")]).await;
    server.create_tenant("acme", OWNER, PASSWORD).await;
    let (browser, thief) = (Browser::new(&server), Browser::new(&server));
    let steal = || *thief.cookies.lock().unwrap() = browser.cookies.lock().unwrap().clone();
    browser.get("/login").await;
    steal();

    let fields = [("email", OWNER), ("password", PASSWORD), ("next", "//elsewhere.example")];
    let form = browser.form("/login", &fields).await.header("origin", "https://elsewhere.example");
    browser.send(form).await.refuses(403, "another site");
    let form = browser.form("/login", &fields).await.header("origin", "https://clew.example");
    let answer = browser.send(form).await;
    assert_eq!(answer.redirect(), "/runs");
    let cookie = answer.header("set-cookie");
    assert_contains(cookie, &["__Host-clew_session=", "HttpOnly", "SameSite=Lax", "Secure"]);
    assert!(thief.tenants().await.is_empty());

    let others = thief.get("/login").await;
    browser.submit("/logout", &[("csrf", others.field("csrf"))]).await.refuses(403, "out of date");
    steal();
    assert_eq!(thief.tenants().await, ["acme"]);
    browser.submit("/logout", &[]).await.redirect();
    assert!(thief.tenants().await.is_empty());
    assert_eq!(
        (server.audited("auth:sign_in").await, server.audited("auth:sign_out").await),
        (1, 1)
    );

    let browser = server.signed_in(OWNER, PASSWORD).await;
    server.sql("update sign_ins set expires_at = expires_at - interval '12 hours'").await;
    assert!(browser.tenants().await.is_empty());
}

#[tokio::test]
async fn guesses_are_throttled_alike_for_known_and_unknown_addresses() {
    let server = Server::with(&[("CLEW_TRUSTED_PROXIES", "127.0.0.1/32")]).await;
    server.create_tenant("acme", OWNER, PASSWORD).await;
    let guess = async |email: &str, password: &str, from: &str| {
        let browser = Browser::new(&server);
        let form = browser.form("/login", &[("email", email), ("password", password)]).await;
        browser.send(form.header("x-forwarded-for", from)).await.status
    };

    for email in [OWNER, "nobody@acme.example"] {
        let statuses = join_all((0..12).map(|_| guess(email, "a guess", "192.0.2.1"))).await;
        let count = |status| statuses.iter().filter(|each| **each == status).count();
        assert_eq!((count(403), count(429)), (10, 2));
    }
    assert_eq!(guess(OWNER, PASSWORD, "192.0.2.1").await, 429);
    assert_eq!(guess(OWNER, PASSWORD, "192.0.2.2").await, 303);
    let refusals = "select count(*) from audit_events
                    where kind = 'auth:sign_in' and outcome <> 'ok' and address = '192.0.2.1'";
    let are_recorded = async || (server.number(refusals).await == 10).then_some(());
    eventually("the refusals are recorded", are_recorded).await;

    // From many addresses, the account's own limit is met.
    for host in 10..50 {
        assert_eq!(guess(OWNER, "a guess", &format!("192.0.2.{host}")).await, 403);
    }
    assert_eq!(guess(OWNER, PASSWORD, "192.0.2.3").await, 429);
    server.sql("update throttles set ends_at = ends_at - interval '15 minutes'").await;
    assert_eq!(guess(OWNER, PASSWORD, "192.0.2.1").await, 303);
}

#[tokio::test]
async fn a_mailed_link_resets_the_password_of_every_tenant() {
    let (server, relay) = server_with_mail().await;
    let (earlier, other) = (server.owner_of("acme").await, server.owner_of("other").await);
    other.invite(OWNER, "member").await;
    let (recipient, invitation) = mailed_link(&relay, 0).await;
    assert_contains(&recipient, &[OWNER]);
    Browser::new(&server).use_link(&invitation, "for the other").await.redirect();

    let browser = Browser::new(&server);
    for email in ["nobody@acme.example", OWNER] {
        browser.submit("/forgot", &[("email", email)]).await.refuses(200, "a link is on its way");
    }
    let (recipient, link) = mailed_link(&relay, 1).await;
    assert_contains(&recipient, &[OWNER]);
    assert_eq!(earlier.tenants().await, ["acme"]);
    browser.use_link(&link, "one for both").await.redirect();
    assert_eq!(browser.tenants().await, ["acme", "other"]);
    assert!(earlier.tenants().await.is_empty());
    earlier.sign_in(OWNER, PASSWORD).await.refuses(403, "is wrong");
    earlier.use_link(&link, "yet another").await.refuses(404, "has been used");
    assert!(!server.output().contains(link.rsplit('/').next().unwrap()));

    let elsewhere = server.signed_in(OWNER, "one for both").await;
    let change = async |current| {
        browser.submit("/account/password", &[("current", current), ("new", "the last one")]).await
    };
    change("a guess").await.refuses(400, "current password is wrong");
    change("one for both").await.redirect();
    assert_eq!(browser.tenants().await, ["acme", "other"]);
    assert!(elsewhere.tenants().await.is_empty());
    assert_eq!(server.signed_in(OWNER, "the last one").await.tenants().await, ["acme", "other"]);
}
