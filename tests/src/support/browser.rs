//! A person at the console: cookies and forms, over plain HTTP. It follows no redirect.

use std::{collections::BTreeMap, sync::Mutex};

use reqwest::{Method, RequestBuilder, redirect::Policy};
use serde_json::json;
use url::form_urlencoded;

use super::{Agent, Http, Response, Server};

pub const PASSWORD: &str = "correct horse";

pub fn encode(fields: &[(&str, &str)]) -> String {
    form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish()
}

pub struct Browser {
    client: reqwest::Client,
    pub url: String,
    pub cookies: Mutex<BTreeMap<String, String>>,
}

impl Response {
    /// What stands between each `before` and the next `after`.
    pub fn between(&self, before: &str, after: char) -> Vec<&str> {
        self.text.split(before).skip(1).map(|rest| rest.split(after).next().unwrap()).collect()
    }

    #[track_caller]
    pub fn field(&self, name: &str) -> &str {
        self.between(&format!(r#"name="{name}" value=""#), '"').pop().expect(&self.text)
    }

    /// The token or the link that a page shows once.
    #[track_caller]
    pub fn secret(&self) -> String {
        self.between(r#"id="secret">"#, '<').pop().expect(&self.text).into()
    }

    #[track_caller]
    pub fn redirect(&self) -> &str {
        assert_eq!(self.status, 303, "{}", self.text);
        self.header("location")
    }

    #[track_caller]
    pub fn refuses(&self, status: u16, why: &str) {
        assert!(self.status == status && self.text.contains(why), "{} {}", self.status, self.text);
    }
}

impl Browser {
    pub fn new(server: &Server) -> Self {
        let client =
            reqwest::Client::builder().no_proxy().redirect(Policy::none()).build().unwrap();
        Self { client, url: server.url.clone(), cookies: Mutex::default() }
    }

    /// `target` is a path, or a URL of this server.
    pub fn request(&self, method: Method, target: &str) -> RequestBuilder {
        let path = target.strip_prefix(&self.url).unwrap_or(target);
        let cookies = self.cookies.lock().unwrap();
        let cookies: Vec<_> =
            cookies.iter().map(|(name, value)| format!("{name}={value}")).collect();
        self.client
            .request(method, format!("{}{path}", self.url))
            .header("cookie", cookies.join("; "))
    }

    pub async fn send(&self, request: RequestBuilder) -> Response {
        let response = Http::send(request).await;
        for line in response.headers.get_all("set-cookie") {
            let pair = line.to_str().unwrap().split(';').next().unwrap();
            let (name, value) = pair.split_once('=').unwrap();
            self.cookies.lock().unwrap().insert(name.into(), value.into());
        }
        response
    }

    pub async fn get(&self, target: &str) -> Response {
        self.send(self.request(Method::GET, target)).await
    }

    /// With the hidden fields of our pages, and a yes to any question, unless `fields` has its own.
    pub async fn form(&self, target: &str, fields: &[(&str, &str)]) -> RequestBuilder {
        let mut page = self.get("/connections").await;
        if page.status != 200 {
            page = self.get("/login").await;
        }
        let tenant = page.between(r#"name="tenant" value=""#, '"').pop().unwrap_or_default();
        let hidden = [("csrf", page.field("csrf")), ("tenant", tenant), ("sure", "1")];
        self.request(Method::POST, target).body(encode(&[fields, &hidden].concat()))
    }

    pub async fn submit(&self, target: &str, fields: &[(&str, &str)]) -> Response {
        self.send(self.form(target, fields).await).await
    }

    pub async fn sign_in(&self, email: &str, password: &str) -> Response {
        self.submit("/login", &[("email", email), ("password", password)]).await
    }

    pub async fn use_link(&self, link: &str, password: &str) -> Response {
        self.submit(link, &[("password", password)]).await
    }

    /// The slugs of the tenants that it is signed in to, sorted.
    pub async fn tenants(&self) -> Vec<String> {
        let page = self.get("/connections").await;
        let mut slugs = page.between("Switch to ", '<');
        slugs.extend(page.between("<summary>", '<').first());
        slugs.sort_unstable();
        slugs.into_iter().map(Into::into).collect()
    }

    /// Returns the invitation's link.
    pub async fn invite(&self, email: &str, role: &str) -> String {
        self.submit("/members/invitations", &[("email", email), ("role", role)]).await.secret()
    }

    pub async fn token(&self, scopes: &[&str]) -> Agent {
        let mut fields = vec![("name", "A test"), ("expiresIn", "30d")];
        fields.extend(scopes.iter().map(|scope| ("scope", *scope)));
        let token = self.submit("/connections/tokens", &fields).await.secret();
        Agent::connect(Http::new(&self.url, &token)).await
    }
}

impl Server {
    pub async fn signed_in(&self, email: &str, password: &str) -> Browser {
        let browser = Browser::new(self);
        browser.sign_in(email, password).await.redirect();
        browser
    }

    pub async fn create_tenant(&self, slug: &str, email: &str, password: &str) -> Response {
        let request = json!({"slug": slug, "owner": {"email": email, "password": password}});
        let created =
            self.http(&self.token("operator-token")).post("/api/v1/tenants", request).await;
        assert_eq!(created.status, 201, "{}", created.text);
        created
    }

    /// A new tenant's owner, who is `owner@SLUG.example`.
    pub async fn owner_of(&self, slug: &str) -> Browser {
        let email = format!("owner@{slug}.example");
        self.create_tenant(slug, &email, PASSWORD).await;
        self.signed_in(&email, PASSWORD).await
    }

    /// Somebody whom `by` has invited, and who has joined.
    pub async fn joined(&self, by: &Browser, email: &str, role: &str) -> Browser {
        let browser = Browser::new(self);
        browser.use_link(&by.invite(email, role).await, PASSWORD).await.redirect();
        browser
    }
}
