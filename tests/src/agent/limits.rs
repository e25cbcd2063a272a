//! Models that lose their way, and servers of models that fail.

use serde_json::json;

use super::{
    Desk,
    script::{calls, cut_off, ended_by, error, say},
};
use crate::support::{
    Server, assert_contains,
    browser::{Browser, PASSWORD},
    workflows::{self, column, text},
};

/// The owner of the desk's tenant, in the console.
async fn person(server: &Server) -> Browser {
    let operator = server.http(&server.token("operator-token"));
    let link =
        operator.post("/api/v1/tenants/acme/members/acme/reset-link", json!({})).await.json();
    let browser = Browser::new(server);
    browser.use_link(link["resetUrl"].as_str().unwrap(), PASSWORD).await.redirect();
    browser
}

#[tokio::test]
async fn a_model_that_goes_round_in_circles_is_nudged_and_then_stopped() {
    let server = Server::start().await;
    let desk = Desk::at(&server, &[("greeting.txt", "helo\n")]).await;
    let read = || ("read_file", json!({"path": "greeting.txt"}));
    let search = |pattern| ("search", json!({"pattern": pattern}));
    desk.model.will([cut_off("I will now"), say("Let me think.")]);
    desk.model.will([calls(&[search("no such"), search("No  such"), read(), read(), read()])]);
    desk.model.will([calls(&vec![("list_files", json!({})); 19]), say(text("Lost"))]);
    let mut agent = desk.task(json!({"role": "research"}), &[]).await;
    agent.exits(0).await;

    let (results, told) = (desk.model.last("tool"), desk.model.last("user"));
    assert_eq!(
        (&*results[0], &*results[2], &*results[4]),
        ("Nothing was found.", "1\thelo\n", "1\thelo\n")
    );
    assert!(results[1].contains("as before") && results[3].contains("has not changed"));
    assert_eq!(results.iter().position(|it| it.contains("only been reading")), Some(11));
    assert!(
        told[1].contains("cut off")
            && told[2].contains("or reply DONE")
            && told[3].contains("limit")
    );
    assert_eq!(desk.entries(&agent.run().await, "limit").await.len(), 1);

    desk.model.will([cut_off("And"), cut_off("and"), cut_off("and"), say(text("Rambled"))]);
    assert_contains(&desk.task(json!({}), &[]).await.exits(0).await, &["Rambled"]);
}

#[tokio::test]
async fn limits_and_repairs_are_bounded_and_a_person_can_grant_more() {
    let server = Server::start().await;
    let desk = Desk::at(&server, &[("greeting.txt", "helo\n")]).await;
    let list = || ("list_files", json!({}));

    desk.model.will([calls(&[list(), list(), list()]), say(text("Partly"))]);
    desk.task(json!({"limits": {"maxToolCalls": 2}}), &[]).await.exits(0).await;
    assert_contains(&desk.model.last("tool")[2], &["Not run", "2 tool calls"]);

    desk.model.will([calls(&[list()])]);
    let mut agent = desk.task(json!({"limits": {"maxModelCalls": 1}, "onLimit": "ask"}), &[]).await;
    agent.says("Waiting for a person, since the step has reached a limit").await;
    desk.model.will_finish(text("Whole"));
    let (browser, page) = (person(&server).await, format!("/runs/{}/decisions", agent.run().await));
    let revision = browser.get(&page).await.field("revision").to_owned();
    browser.submit(&page, &[("action", "grant"), ("revision", &revision)]).await.redirect();
    agent.exits(0).await;
    assert_eq!(desk.model.last("tool"), ["greeting.txt"], "it goes on with what it had");

    desk.model.will([say("DONE"), say("no JSON"), cut_off(r#"{"te"#), say(json!({"text": 1}))]);
    let mut agent = desk.task(json!({}), &[]).await;
    assert_contains(&agent.exits(1).await, &["after 2 repairs", "--resume"]);
    desk.model.will([say(format!("```json\n{}\n```", text("Right")))]);
    let id = agent.run().await;
    desk.agent(&["--resume", &id]).exits(0).await;
    assert_contains(&desk.model.last("user").pop().unwrap(), &["was refused", "text"]);
    assert_eq!(
        column(&desk.entries(&id, "step").await, "outcome"),
        json!(["refused", "refused", "accepted"])
    );

    // A gate takes no answer, and no call to the model.
    let pause =
        json!({"id": "pause", "type": "wait", "signal": "go", "connections": {"default": "end"}});
    let mut agent =
        desk.agent(&[&desk.owner.create(workflows::of("Wait", &[pause])).await, "--task", "Wait"]);
    agent.says("Waiting for the gate pause").await;
    desk.clew(&["run", "signal", &agent.run().await, "go"]).exits(0).await;
    agent.exits(0).await;
}

#[tokio::test]
async fn failures_of_the_models_server_are_retried_or_worked_around() {
    let (server, long) = (Server::start().await, "a line of text\n".repeat(300));
    let names = ["a", "b", "c", "d", "e", "f"];
    let desk = Desk::at(&server, &names.map(|name| (name, &*long))).await;
    desk.model.will([
        error(404, "model_not_found"),
        error(429, "rate_limit_exceeded"),
        error(500, "server_error"),
    ]);
    desk.model.will([error(400, "reasoning_effort")]);
    desk.model.will(names.map(|path| calls(&[("read_file", json!({"path": path}))])));
    desk.model.will([error(400, "context_length_exceeded")]);
    desk.model.will_finish(text("Read"));
    let node = json!({"models": ["missing", "better"], "reasoningEffort": "high"});
    desk.task(node, &["--context-window", "10000"]).await.exits(0).await;

    let requests = desk.model.requests();
    assert_eq!(
        column(&requests[..5], "model"),
        json!(["missing", "better", "better", "better", "better"])
    );
    assert_eq!(column(&requests[3..5], "reasoning_effort"), json!(["high", null]));
    let trimmed =
        |request: usize| requests[request].to_string().matches("removed to save room").count();
    assert!(trimmed(6) == 0 && (1..5).contains(&trimmed(10)) && trimmed(11) == 5);
    assert!(requests.iter().all(|request| request["messages"].to_string().len() < 35_000));

    desk.model.will([error(429, "insufficient_quota")]);
    assert_contains(&desk.task(json!({}), &[]).await.exits(1).await, &["insufficient_quota"]);
    assert_eq!(desk.model.requests().len(), requests.len() + 1);
}

#[tokio::test]
async fn a_models_thinking_goes_back_unchanged_and_it_sees_code_as_it_is() {
    let server = Server::start().await;
    let code = "mail = Mailer(token=config.mail_token)\n".repeat(3);
    let file = format!("{code}db = Db(password=\"hunter2hunter2\")\n");
    let desk = Desk::at(&server, &[("app.py", &file)]).await;
    let (status, mut read) = calls(&[("read_file", json!({"path": "app.py"}))]);
    let message = &mut read["choices"][0]["message"];
    message["reasoning_content"] = "Is token=abcd1234efgh in there?".into();
    message["reasoning_details"] =
        json!([{"type": "reasoning.encrypted", "data": "c2ln", "index": 0}]);
    let message = message.clone();
    desk.model.will([(status, read), calls(&[("list_files", json!({}))])]);
    desk.model
        .will([(400, json!({"error": {"message": "Input is too long for requested model."}}))]);
    desk.model.will([(400, json!({"error": {"message": "Unknown field: reasoning_details"}}))]);
    desk.model.will_finish(text("Read"));
    desk.task(json!({}), &[]).await.exits(0).await;

    let requests = desk.model.requests();
    assert_eq!(requests[1]["messages"][2], message);
    let seen = requests[1]["messages"][3]["content"].as_str().unwrap();
    assert_contains(seen, &["Mailer(token=config.mail_token)\n", "Db(password=\"[REDACTED:"]);
    assert_contains(&requests[3].to_string(), &["removed to save room", "reasoning_details"]);
    let last = requests[5].to_string();
    assert!(last.contains("reasoning_content") && !last.contains("reasoning_details"), "{last}");
}

#[tokio::test]
async fn a_reply_that_broke_off_is_no_work_and_a_late_note_is_heard() {
    let server = Server::start().await;
    let desk = Desk::at(&server, &[("greeting.txt", "helo\n")]).await;
    desk.model.will([ended_by("content_filter", "DONE")]);
    let mut agent = desk.task(json!({}), &[]).await;
    assert_contains(&agent.exits(1).await, &["content filter", "--resume"]);
    let run = agent.run().await;
    assert_eq!(desk.entries(&run, "step").await.len(), 0);

    let note = [("kind", "note"), ("text", "Say it in French")];
    person(&server).await.submit(&format!("/runs/{run}/decisions"), &note).await.redirect();
    desk.model.will([ended_by("error", "DONE"), (200, json!({"error": {"code": 502}}))]);
    desk.model.will([say("DONE"), say(r#"{"text": 18446744073709551616}"#), say(text("Hello"))]);
    desk.model.will_finish(text("Bonjour"));
    let output = desk.agent(&["--resume", &run]).exits(0).await;
    assert_eq!(output.matches("Trying again: the model broke off").count(), 2, "{output}");
    assert_contains(&desk.model.last("user").concat(), &["cannot be kept", "Say it in French"]);
    assert_eq!(column(&desk.entries(&run, "step").await, "input"), json!([text("Bonjour")]));
}
