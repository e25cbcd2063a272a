//! Bad input gets a clear error and changes nothing, and odd input comes back intact.

use reqwest::Method;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};
use uuid::Uuid;

use crate::support::{
    Http, Server, assert_contains,
    workflows::{self, ask, counter, echo, text},
};

const ODD: &str = "NUL \0, Привет, 🧶, {{executionId}} $& '; drop table history; --";

fn spin() -> Value {
    json!({"id": "spin", "type": "expression", "expressions": ["x = 1"], "connections": {"default": "spin"}})
}

#[tokio::test]
async fn each_bad_request_is_refused_while_another_run_goes_on() {
    let server = Server::start().await;
    let agent = server.agent().await;
    let mut bystander = agent.run(counter()).await;
    let step = agent.run(workflows::of("Spin", &[ask("first", "Go", "spin"), spin()])).await;
    let send = |body: Vec<u8>| Http::send(agent.http.request(Method::POST, "/mcp").body(body));
    let with_input = |input: &[u8]| {
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "step", "arguments": step.answer("@".into())}});
        let call = call.to_string();
        let (before, after) = call.split_once("\"@\"").unwrap();
        [before.as_bytes(), input, after.as_bytes()].concat()
    };
    let brackets = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));

    let cases = [
        (with_input(br#"{"text": "go"}"#), 200, "automatic nodes"),
        (with_input(brackets.as_bytes()), 200, "the limit is 64 levels"),
        (with_input(format!("\"{brackets}\"").as_bytes()), 200, "the limit is 64 levels"),
        (
            with_input(format!("\"{}\"", "{a:".repeat(100_000)).as_bytes()),
            200,
            "the limit is 64 levels",
        ),
        (brackets.into_bytes(), 400, "nested"),
        ("[".repeat(100_000).into_bytes(), 400, "not valid JSON"),
        (
            with_input(format!("\"{}\"", "x".repeat(11_000_000)).as_bytes()),
            413,
            "the limit is 10 MB",
        ),
        (with_input(b"\"\xff\xfe\""), 400, "not valid UTF-8"),
        (with_input(b"1e999"), 200, "cannot be kept"),
    ];
    for (body, status, expected) in cases {
        let (response, next) = tokio::join!(send(body), agent.answer(&bystander, text("a")));
        assert_eq!(response.status, status, "{}", response.text);
        assert_contains(&response.text, &[expected]);
        assert!(response.text.len() < 1_000, "{}", response.text);
        bystander = next;
    }
    assert_eq!(bystander.task(), "9");
    assert_eq!(agent.current_step(&step).await, step);
    assert_eq!(agent.history(&step).await.len(), 1);
}

#[tokio::test]
async fn a_body_of_undeclared_length_is_limited_too() {
    let server = Server::start().await;
    let mut stream = TcpStream::connect(&server.url["http://".len()..]).await.unwrap();
    let head = format!(
        "POST /mcp HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {}\r\n\
         Transfer-Encoding: chunked\r\nConnection: close\r\n\r\n",
        server.token("agent-token"),
    );
    let chunks = format!("100000\r\n{}\r\n", " ".repeat(1 << 20)).repeat(11);
    stream.write_all(format!("{head}{chunks}0\r\n\r\n").as_bytes()).await.unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).await.unwrap();
    assert!(response.starts_with("HTTP/1.1 413"), "{response}");
}

#[tokio::test]
async fn a_workflow_that_never_pauses_starts_no_run() {
    let server = Server::start().await;
    let agent = server.agent().await;
    let count = json!({"id": "count", "type": "expression", "expressions": ["n = n + 1"], "connections": {"default": "read"}});
    let read = json!({"id": "read", "type": "read-note", "outputVariable": "found", "filter": {"tag": "t{{n}}"}, "connections": {"default": "count"}});
    let mut reading = workflows::of("Reading", &[count, read]);
    reading["variableRegistry"] =
        json!({"n": {"type": "number", "description": "Turns", "default": 0}});

    for workflow in [workflows::of("Spin", &[spin()]), reading] {
        let execute = agent.prepare(&agent.create(workflow).await, json!({})).await;
        agent.error("LIMIT_EXCEEDED", "start", execute).await;
    }
    let all = json!({"action": "executions", "status": ["running", "completed"]});
    assert_eq!(agent.json("session", all).await["total"], 0);
}

#[tokio::test]
async fn unknown_ids_say_how_to_find_the_right_one() {
    let server = Server::start().await;
    let agent = server.agent().await;
    for id in [Uuid::new_v4().to_string(), "no-such-thing".into(), ODD.into(), "x".repeat(100_000)]
    {
        let prepare = json!({"action": "prepare", "workflowId": id});
        assert_contains(&agent.error("WORKFLOW_NOT_FOUND", "start", prepare).await, &["list()"]);
        let step = json!({"processId": id, "attemptId": Uuid::new_v4()});
        assert_contains(
            &agent.error("ATTEMPT_INVALID_OR_EXPIRED", "step", step).await,
            &["not found", "executions"],
        );
        let child =
            json!({"action": "prepare", "workflowId": "quick-task", "parentExecutionId": id});
        agent.error("EXECUTION_NOT_FOUND", "start", child).await;
        for action in
            ["current_step", "execution_context", "history", "update-note", "stop-execution"]
        {
            let call = json!({"action": action, "executionId": id, "note": "", "reason": "r", "expectedRevision": 1});
            assert!(agent.error("EXECUTION_NOT_FOUND", "session", call).await.len() < 1_000);
        }
    }
}

#[tokio::test]
async fn a_bad_argument_is_named() {
    let server = Server::start().await;
    let agent = server.agent().await;
    let prepare = |name: &str, value: Value| json!({"action": "prepare", "workflowId": "quick-task", name: value});
    let cases = [
        ("start", json!({}), "`action` is required"),
        (
            "start",
            prepare("note", "n".repeat(501).into()),
            "`note` is longer than its limit of 500",
        ),
        ("start", prepare("scope", json!({"paths": [1]})), "`scope.paths[0]`"),
        ("session", json!({"action": "dance"}), "`current_step`"),
        ("list", json!({"limit": 101}), "`limit` must be from 1 to 100"),
        ("list", json!({"offset": -1}), "`offset`"),
        ("manage", json!({"action": "create", "workflow": "a workflow"}), "`workflow`"),
    ];
    for (tool, arguments, expected) in cases {
        assert_contains(&agent.error("INVALID_INPUT", tool, arguments).await, &[expected]);
    }
}

#[tokio::test]
async fn any_text_comes_back_intact_and_is_never_evaluated() {
    let server = Server::start().await;
    let replica = server.replica().await;
    let agent = server.agent().await;
    let mut workflow = echo();
    workflow["metadata"]["name"] = ODD.into();
    let first = agent.start_with(&agent.create(workflow).await, json!({"task": ODD})).await;
    let second = agent.answer(&first, json!({"text": ODD, "execution_note": ODD})).await;
    assert_eq!(second.task(), format!("You said: {ODD}"));

    let cold = agent.at(&replica.url);
    assert_eq!(cold.current_step(&first).await, second);
    let context = cold.context(&first).await;
    assert_eq!([&context["context"]["variables"]["first"]["text"], &context["note"]], [ODD, ODD]);
    let history = cold.history(&first).await;
    assert_eq!([&history[0]["input"]["task"], &history[1]["input"]["text"]], [ODD, ODD]);
    let search = "\0, пРИВЕТ";
    assert_eq!(cold.json("list", json!({"search": search})).await["workflows"][0]["name"], ODD);
    assert_eq!(
        cold.json("session", json!({"action": "executions", "search": search})).await["total"],
        1
    );
    assert_eq!(
        cold.json("session", json!({"action": "executions", "search": "%"})).await["total"],
        0
    );
}
