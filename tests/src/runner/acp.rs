//! `--acp`, with a script that speaks the protocol badly. `tests/clients` has a real agent.

use serde_json::{Value, json};

use super::{ANSWER, Host};
use crate::support::{Server, assert_contains, workflows::echo};

/// An agent that notes all that it is sent, and does `on_prompt` in each turn. It can `update` the
/// session, and `ask` to run a command.
fn agent(takes_mcp: bool, on_prompt: &str) -> String {
    format!(
        r#"send() {{ printf '{{"jsonrpc": "2.0", %s}}\n' "$1"; }}
        hear() {{ read -r line && printf '%s\n' "$line" >>"$HOST/heard"; }}
        update() {{ send '"method": "session/update", "params": {{"sessionId": "s", "update": '"$1}}"; }}
        ask() {{
          update '{{"sessionUpdate": "tool_call", "toolCallId": "t", "kind": "execute", "title": "'"$1"'"}}'
          send '"id": 1, "method": "session/request_permission", "params": {{"sessionId": "s", "toolCall": {{"toolCallId": "t"}}, "options": [{{"optionId": "always", "name": "", "kind": "allow_always"}}, {{"optionId": "yes", "name": "", "kind": "allow_once"}}, {{"optionId": "no", "name": "", "kind": "reject_once"}}]}}'
          hear
        }}
        turn=0
        while hear; do
          id=$(printf '%s' "$line" | sed 's/.*"id":\([^,}}]*\).*/\1/')
          case $line in
            *'"initialize"'*) result='{{"protocolVersion": 1, "agentInfo": {{"name": "script", "version": "1"}}, "agentCapabilities": {{"mcpCapabilities": {{"http": {takes_mcp}}}}}}}' ;;
            *'"session/new"'*) result='{{"sessionId": "s"}}' ;;
            *) turn=$((turn + 1)); {on_prompt}
               result='{{"stopReason": "end_turn", "usage": {{"inputTokens": 100, "outputTokens": 10, "totalTokens": 110}}}}' ;;
          esac
          send '"id": '"$id"', "result": '"$result"
        done"#
    )
}

/// The values at this place in the messages that the agent was sent.
fn heard(host: &Host, pointer: &str) -> Vec<Value> {
    let at = |line| serde_json::from_str::<Value>(line).unwrap().pointer(pointer).cloned();
    host.read("heard").lines().filter_map(at).collect()
}

#[tokio::test]
async fn an_agent_that_drops_the_server_and_stops_early_is_led_to_the_end() {
    let server = Server::start().await;
    let host = Host::at(&server, json!({})).await;
    let run = host.start(echo()).await;
    let turn = format!(
        r#"update '{{"sessionUpdate": "usage_update", "used": 1, "size": 9, "cost": {{"amount": '$turn', "currency": "USD"}}}}'
        if [ $turn = 1 ]; then
          for text in 'I have ' 'no tool.'; do
            update '{{"sessionUpdate": "agent_message_chunk", "content": {{"type": "text", "text": "'"$text"'"}}}}'
          done
          ask 'make test'; ask 'make deploy'
        else
          attempt=$(printf '%s' "$line" | sed 's/.*--attempt \([^ ]*\).*/\1/')
          {ANSWER} --attempt "$attempt" >&2
        fi"#
    );
    let runner = host.runner(&["--once", "--acp", "--allow", "make test"], &agent(true, &turn));
    assert_contains(&runner.exits(0).await, &["may have dropped the MCP server"]);

    assert_eq!(host.endings(&run, 1).await, ["completed"]);
    let mcp = &heard(&host, "/params/mcpServers/0")[0];
    assert_eq!(
        (&mcp["type"], &mcp["url"]),
        (&json!("http"), &json!(format!("{}/mcp", server.url)))
    );
    assert!(!host.read("heard").contains(&host.token));
    assert_eq!(heard(&host, "/result/outcome/optionId"), ["yes", "no"]);
    let prompts =
        Vec::from_iter(heard(&host, "/params/prompt/0/text").iter().map(Value::to_string));
    assert!(prompts.len() == 3 && !prompts[0].contains("clew run answer"));
    assert_contains(&prompts[1], &["clew run answer", "Say something"]);
    assert_contains(&prompts[2], &["You said: done"]);
    assert_contains(
        &host.output(&run).await,
        &["\nI have no tool.\n", "plain command] make deploy\n"],
    );
    let spent = host.hosting(&run).await["spent"].take();
    assert_eq!([&spent["inputTokens"], &spent["outputTokens"], &spent["usd"]], [300., 30., 3.]);
}

#[tokio::test]
async fn an_agent_that_never_answers_or_dies_gives_its_step_back() {
    let server = Server::start().await;
    for (script, said, prompts) in [
        (agent(false, "true"), ["takes no MCP server", "in 3 goes"], 3),
        (
            agent(true, "echo Out of memory >&2; exit 1"),
            ["Out of memory", "Giving the step back"],
            1,
        ),
        ("echo Usage: agent".into(), ["speaks ACP", "Giving the step back"], 0),
    ] {
        let host = Host::at(&server, json!({})).await;
        let run = host.start(echo()).await;
        assert_contains(&host.runner(&["--once", "--acp"], &script).exits(1).await, &said);
        assert_eq!(host.endings(&run, 1).await, ["released"]);
        assert_eq!(heard(&host, "/params/prompt").len(), prompts);
    }
}

#[tokio::test]
async fn a_turn_that_never_ends_meets_the_spend_limit() {
    let server = Server::start().await;
    let host = Host::at(&server, json!({"leaseSeconds": 4})).await;
    let run = host.start_with(echo(), json!({"spendLimit": {"tokens": 2500}})).await;
    let turn = r#"while ask ls; do update '{"sessionUpdate": "usage_update", "used": 1000, "size": 9000}'; sleep 0.1; done"#;
    host.runner(&["--once", "--acp"], &agent(true, turn)).exits(1).await;
    assert_eq!(host.endings(&run, 1).await, ["parked"]);
    assert_eq!(host.hosting(&run).await["spent"]["usd"], Value::Null);
}
