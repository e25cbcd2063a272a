//! The workflow editor.

use reqwest::Method;
use serde_json::{Value, json};

use super::{send, typed};
use crate::support::{
    Agent, Response, Server, assert_contains,
    browser::Browser,
    call,
    workflows::{ask, of},
};

const EDITOR: &str = "/workflows/review/source";
const FILE: &str = "# Ask the release team before you change this.
slug: review
visibility: public
metadata: {name: Review, version: 1.0.0, description: Reviews}
nodes:
  - {id: start, type: start, connections: {default: work}}
  # The only step.
  - id: work
    type: agent-directive
    directive: Read it
    completionCondition: Done
    connections: {success: end}
  - {id: end, type: end}
";

async fn author(server: &Server, tenant: &str) -> (Browser, Agent) {
    let owner = server.owner_of(tenant).await;
    owner.submit("/workflows/new", &[("source", FILE)]).await.redirect();
    let agent = owner.token(&["runs", "workflows"]).await;
    (owner, agent)
}

/// Replaces a word in an editor that is open, and saves.
async fn save(owner: &Browser, open: &Response, old: &str, new: &str) -> Response {
    let source = typed(open, "source");
    assert_contains(&source, &[old]);
    send(owner, open, EDITOR, &[("source", &source.replace(old, new))]).await
}

async fn manage(agent: &Agent, action: &str, mut arguments: Value) -> Value {
    arguments["workflowId"] = json!("review");
    agent.json("manage", call(action, arguments)).await
}

async fn standing(agent: &Agent) -> Value {
    let stored = agent.http.get("/api/v1/workflows/review").await.json();
    json!([stored["revision"], stored["visibility"]])
}

#[tokio::test]
async fn a_save_keeps_comments_and_undoes_nothing_that_happened_meanwhile() {
    let server = Server::start().await;
    let (owner, agent) = author(&server, "plain").await;
    let open = owner.get(EDITOR).await;
    assert_eq!(typed(&open, "source"), FILE);

    let read = agent.http.get("/api/v1/workflows/review").await;
    manage(&agent, "set-visibility", json!({"visibility": "private"})).await;
    let put = agent.http.request(Method::PUT, "/api/v1/workflows/review").body(FILE);
    assert_eq!(owner.send(put.header("if-match", read.header("etag"))).await.status, 412);
    save(&owner, &open, "Read it", "Read it twice").await.redirect();
    assert_eq!(standing(&agent).await, json!([2, "private"]));

    // A comment alone is saved, makes no revision, and is not overwritten unseen.
    let open = owner.get(EDITOR).await;
    assert_eq!(
        typed(&open, "source"),
        FILE.replace("public", "private").replace("Read it", "Read it twice")
    );
    save(&owner, &open, "only step", "main step").await.redirect();
    let refused = save(&owner, &open, "twice", "thrice").await;
    refused.refuses(409, "<del>  # The main step.");
    assert_eq!(standing(&agent).await, json!([2, "private"]));
    save(&owner, &refused, "private", "public").await.redirect();
    assert_eq!(standing(&agent).await, json!([3, "public"]));

    manage(&agent, "edit", json!({"changes": {"metadata": {"tags": ["ours"]}}})).await;
    let kept = ["# Ask the release team", "# The only step.\n  - id: work", "thrice", "- ours"];
    assert_contains(&typed(&owner.get(EDITOR).await, "source"), &kept);
    owner.submit("/workflows/review/versions", &[("revision", "2")]).await.redirect();
    assert_contains(&typed(&owner.get(EDITOR).await, "source"), &["# The main step.", "twice"]);

    let (owner, agent) = author(&server, "protected").await;
    let id = manage(&agent, "get", json!({})).await["workflowId"].as_str().unwrap().to_owned();
    let review = format!("/protection/{id}");
    owner.submit(&review, &[("action", "protect")]).await.redirect();
    let early = owner.get(EDITOR).await;
    manage(&agent, "edit", json!({"changes": {"metadata": {"version": "2.0.0"}}})).await;
    save(&owner, &early, "Read it", "Skim it").await.refuses(409, "2.0.0");
    let restored = owner.submit("/workflows/review/versions", &[("revision", "1")]).await;
    restored.refuses(409, "has a draft");

    save(&owner, &owner.get(EDITOR).await, "public", "private # For now").await.redirect();
    save(&owner, &owner.get(EDITOR).await, "Read it", "Skim it").await.redirect();
    assert_eq!(standing(&agent).await, json!([1, "public"]));
    let draft = owner.get(&review).await;
    assert_contains(&draft.text, &["makes the workflow private", "2.0.0", "Skim it"]);
    send(&owner, &draft, &review, &[("action", "publish")]).await.redirect();
    assert_eq!(standing(&agent).await, json!([2, "private"]));
    let file = agent.http.get("/api/v1/workflows/review/file").await.text;
    assert_contains(&file, &["# The only step.", "private # For now", "2.0.0", "Skim it"]);
}

#[tokio::test]
async fn an_author_is_told_what_became_of_a_slug_a_restore_and_a_misspelt_key() {
    let server = Server::start().await;
    let owner = server.owner_of("acme").await;
    let create = async |name| {
        let source = of(name, &[ask("work", "Work", "end")]).to_string();
        owner.submit("/workflows/new", &[("source", &source)]).await
    };
    let path = create("Проверка").await.redirect().to_owned();
    assert_contains(&owner.get(create("Выпуск").await.redirect()).await.text, &["vypusk"]);
    let taken = create("Выпуск").await;
    assert!(taken.status == 409 && !taken.text.contains("overwrite"), "{}", taken.text);
    assert_contains(&owner.get(&format!("{path}?show=work")).await.text, &["directive: Work"]);

    let (source, versions) = (format!("{path}/source"), format!("{path}/versions"));
    let page = owner.get(&source).await;
    let renamed = typed(&page, "source").replace("slug: proverka", "slug: check");
    send(&owner, &page, &source, &[("source", &renamed)]).await.refuses(400, "keeps its slug");
    let unfit = typed(&page, "source").replace("slug: proverka", "slug: Not Fit");
    let refused = owner.submit("/workflows/new", &[("source", &unfit)]).await;
    assert_contains(&refused.text, &["It has 1 error(s)"]);
    let edited = typed(&page, "source").replace("directive: Work", "directive: Toil");
    send(&owner, &page, &source, &[("source", &edited)]).await.redirect();
    assert_contains(&owner.get(&versions).await.text, &["directive: Toil\n</ins>", "owner · "]);

    let protection = path.replace("workflows", "protection");
    owner.submit(&protection, &[("action", "protect")]).await.redirect();
    assert_contains(&owner.get(&source).await.text, &[">protected<", "saving makes a draft"]);
    let asked = owner.submit(&versions, &[("revision", "1"), ("sure", "")]).await;
    assert_contains(&asked.text, &["Restore it as a draft?"]);
    let restored = owner.submit(&versions, &[("revision", "1")]).await;
    assert_contains(&owner.get(restored.redirect()).await.text, &["saved as a draft"]);

    let item = [
        ("path", "standards/calm.md"),
        ("text", "---\nseverty: must\n---\n# Calm\n\nNo panics.\n"),
    ];
    let saved = owner.submit("/knowledge/item", &item).await;
    assert_contains(&owner.get("/audit").await.text, &["the item calm"]);
    let page = owner.get(saved.redirect()).await;
    assert!(
        page.between(r#"<p class="notice warn">"#, '<').concat().contains("severty"),
        "{}",
        page.text
    );
}
