//! Workflows as MCP prompts, and the manual and the skills as resources.

use serde_json::{Value, json};

use crate::{
    context::push,
    support::{
        Agent, Server, Step, assert_contains, call,
        workflows::{ask, column, of},
    },
};

fn release() -> Value {
    let mut workflow = of("Release", &[ask("cut", "Cut {{commit}} {{tries}}: {{task}}", "end")]);
    workflow["slug"] = "release".into();
    workflow["variableRegistry"] = json!({
        "tries": {"type": "number", "description": "How often", "parameter": true, "default": 1},
        "commit": {"type": "string", "description": "Which commit", "parameter": true},
    });
    workflow
}

async fn result(agent: &Agent, method: &str, params: Value) -> Value {
    let modern = agent.http.modern(method, params.clone()).await.json()["result"].take();
    assert_eq!(modern["resultType"], "complete", "{method} {params}");
    let legacy = agent.http.legacy(method, params).await.json()["result"].take();
    assert!(legacy.as_object().unwrap().iter().all(|(field, value)| modern[field] == *value));
    legacy
}

async fn names(agent: &Agent, kind: &str) -> Vec<String> {
    let list = result(agent, &format!("{kind}/list"), json!({})).await;
    serde_json::from_value(column(list[kind].as_array().unwrap(), "name")).unwrap()
}

/// The arguments of `start` that a prompt tells the agent to send.
async fn start_of(agent: &Agent, name: &str, arguments: Value) -> Value {
    let prompt = result(agent, "prompts/get", json!({"name": name, "arguments": arguments})).await;
    let text = prompt["messages"][0]["content"]["text"].as_str().unwrap();
    text.lines().find_map(|line| serde_json::from_str(line).ok()).unwrap()
}

#[tokio::test]
async fn a_workflow_is_a_prompt_whose_arguments_start_it() {
    let server = Server::start().await;
    let agent = server.agent().await;
    agent.create(release()).await;
    let prompts = result(&agent, "prompts/list", json!({})).await;
    let own = prompts["prompts"].as_array().unwrap().iter().find(|it| it["name"] == "release");
    let arguments = own.unwrap()["arguments"].as_array().unwrap();
    assert_eq!(column(arguments, "name"), json!(["commit", "task", "tries"]));
    assert_eq!(column(arguments, "required"), json!([true, false, false]));

    let of_claude = json!({"clientInfo": {"name": "claude-code"}});
    let listed = agent.http.legacy("prompts/list", of_claude).await.text;
    assert!(listed.contains("Which commit") && !listed.contains("How often"), "{listed}");

    let given = json!({"commit": "1234e56", "tries": "3", "task": "a \"big\"\none"});
    let prepared = Step(agent.call("start", start_of(&agent, "release", given).await).await);
    let execute = call("execute", json!({"startAttemptId": prepared.field("Start attempt ID")}));
    assert_contains(&agent.call("start", execute).await, &["Cut 1234e56 3: a \"big\"\none"]);
    let blank = start_of(&agent, "quick-task", json!({"task": ""})).await;
    assert_eq!(blank, json!({"action": "prepare", "workflowId": "clew/quick-task"}));

    let typo = json!({"name": "release", "arguments": {"comit": "x"}});
    let refused = agent.http.legacy("prompts/get", typo).await;
    assert_contains(&refused.text, &["-32602", "'comit'", "commit, task, tries"]);
}

#[tokio::test]
async fn prompts_are_only_the_workflows_that_the_caller_may_run_and_each_has_its_own_name() {
    let server = Server::start().await;
    let (agent, colleague) = (server.agent().await, server.colleague("second", "member").await);
    let own = agent.create(release()).await;
    for outsider in [&colleague, &server.tenant("away").await] {
        let names = names(outsider, "prompts").await;
        assert!(names.contains(&"quick-task".into()) && !names.contains(&"release".into()));
        let refused = outsider.http.legacy("prompts/get", json!({"name": "release"})).await;
        assert_eq!(refused.json()["error"]["code"], -32602);
    }

    colleague.create(release()).await;
    let publish = json!({"workflowId": own, "visibility": "public"});
    agent.json("manage", call("set-visibility", publish)).await;
    let mut both = names(&colleague, "prompts").await;
    both.retain(|name| name.ends_with("release"));
    assert!(both.len() == 2 && both.contains(&"second_release".into()), "{both:?}");
    for name in both {
        assert_eq!(
            start_of(&colleague, &name, json!({})).await["workflowId"],
            name.replace('_', "/")
        );
    }
}

#[tokio::test]
async fn the_manual_and_the_callers_skills_are_resources() {
    let server = Server::start().await;
    let admin = server.tenant("home").await;
    let skill =
        |name: &str| format!("---\nname: {name}\ndescription: About {name}\n---\nDo {name}.");
    let secret = format!("ghp_{}", "a1B2".repeat(9));
    let (shared, notes) = (skill("shared"), format!("Sign in with {secret}"));
    let files = [("skills/shared/SKILL.md", &*shared), ("skills/shared/more/a b.md", &notes)];
    push(&admin, "", &files).await;
    push(&admin, "personal=true", &[("skills/mine/SKILL.md", &skill("mine"))]).await;
    push(&admin, "project=shop", &[("skills/till/SKILL.md", &skill("till"))]).await;

    let read = async |uri: &str| {
        let contents = result(&admin, "resources/read", json!({"uri": uri})).await;
        contents["contents"][0]["text"].as_str().unwrap().to_owned()
    };
    let list = result(&admin, "resources/list", json!({})).await;
    for resource in list["resources"].as_array().unwrap() {
        let text = read(resource["uri"].as_str().unwrap()).await;
        assert_contains(&text, &[resource["description"].as_str().unwrap()]);
    }
    let names = names(&admin, "resources").await;
    assert!(
        names.contains(&"manual/gates".into())
            && names.ends_with(&["mine".into(), "shared".into()])
    );
    assert_eq!(read("clew://skills/shared/SKILL.md").await, shared);
    assert_eq!(read("clew://projects/shop/skills/till/SKILL.md").await, skill("till"));
    let file = json!({"uri": "clew://skills/shared/more/a%20b.md"});
    let redacted = admin.http.legacy("resources/read", file).await.text;
    assert!(redacted.contains("Sign in with [REDACTED") && !redacted.contains(&secret));

    let stranger = server.agent().await;
    for (reader, uri) in [
        (&stranger, "clew://skills/shared/SKILL.md"),
        (&admin, "clew://skills/till/SKILL.md"),
        (&admin, "clew://skills/shared/../mine/SKILL.md"),
        (&admin, "clew://manual/%00"),
        (&admin, "file:///etc/hostname"),
    ] {
        let (http, params) = (&reader.http, json!({"uri": uri}));
        assert_eq!(
            http.legacy("resources/read", params.clone()).await.json()["error"]["code"],
            -32002
        );
        assert_eq!(http.modern("resources/read", params).await.json()["error"]["code"], -32602);
    }
}

#[tokio::test]
async fn skills_come_in_pages_and_a_personal_one_to_nobody_else() {
    let server = Server::start().await;
    let (agent, colleague) = (server.colleague("first", "admin").await, server.agent().await);
    let file = |number| {
        let text = format!("---\nname: s{number}\ndescription: One of many\n---\nDo it.");
        (format!("skills/s{number}/SKILL.md"), text)
    };
    let files = Vec::from_iter((0..230).map(file));
    let files = Vec::from_iter(files.iter().map(|(path, text)| (&**path, &**text)));
    push(&agent, "personal=true", &files[..50]).await;
    push(&agent, "", &files[50..]).await;

    let first = result(&agent, "resources/list", json!({})).await;
    let second = result(&agent, "resources/list", json!({"cursor": first["nextCursor"]})).await;
    assert_eq!(second.get("nextCursor"), None);
    let all = [&first, &second].into_iter().flat_map(|page| page["resources"].as_array().unwrap());
    let uris: std::collections::HashSet<_> = all.map(|it| it["uri"].as_str().unwrap()).collect();
    assert_eq!(uris.iter().filter(|uri| uri.starts_with("clew://skills/")).count(), 230);

    let names = names(&colleague, "resources").await;
    assert!(names.contains(&"s50".into()) && !names.contains(&"s1".into()));
    let theirs = json!({"uri": "clew://skills/s1/SKILL.md"});
    assert_eq!(
        colleague.http.legacy("resources/read", theirs).await.json()["error"]["code"],
        -32002
    );
}
