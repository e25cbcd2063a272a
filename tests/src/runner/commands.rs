//! A plain command as the agent, and the hooks around it.

use std::fs;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{ANSWER, Host, Running};
use crate::support::{
    Server, assert_contains, eventually,
    workflows::{self, ask, echo},
};

fn one_step() -> Value {
    workflows::of("One", &[ask("work", "Work", "end")])
}

#[tokio::test]
async fn a_script_is_run_for_each_step_between_its_hooks() {
    let server = Server::start().await;
    let host = Host::at(&server, json!({})).await;
    let run = host.start(echo()).await;
    let agent = r#"cat >>steps; cp "$CLEW_MCP_CONFIG" "$HOST/mcp"; echo "$CLEW_TOKEN" >"$HOST/token"
        clew run step --json >"$HOST/step"
        echo '{"text": "$(touch injected)"}' | clew run answer -"#;
    host.script("agent.sh", agent);
    host.script(
        "push.sh",
        r#"cp -r . "$HOST/pushed"; echo "$1 $CLEW_ENDING $CLEW_RUN" >"$HOST/after""#,
    );
    let hooks = ["--before", "echo fetched >>steps", "--after", "./push.sh now"];
    let runner = host.command(&[&hooks[..], &["--once", "--", "sh", "agent.sh"]].concat());
    Running::start(runner).exits(0).await;

    assert_eq!(host.endings(&run, 1).await, ["completed"]);
    let steps = host.read("pushed/steps");
    assert!(steps.starts_with("fetched\n") && !host.path("pushed/injected").exists());
    assert_contains(&steps, &["Say something", "You said: $(touch injected)"]);
    assert_contains(&host.read("step"), &[r#""nodeId":"second""#]);
    assert_eq!(host.read("after"), format!("now completed {run}\n"));
    let mcp: Value = serde_json::from_str(&host.read("mcp")).unwrap();
    let headers = json!({"Authorization": format!("Bearer {}", host.read("token").trim())});
    let expected =
        json!({"type": "http", "url": format!("{}/mcp", server.url), "headers": headers});
    assert_eq!(mcp["mcpServers"]["clew"], expected);
    // It has been pushed, so it is not kept.
    assert_eq!(fs::read_dir(host.path("state/clew/workspaces/coders")).unwrap().count(), 0);
}

#[tokio::test]
async fn runs_are_served_side_by_side_and_each_comes_back_to_its_workspace() {
    let server = Server::start().await;
    let host = Host::at(&server, json!({})).await;
    let wait = json!({"id": "wait", "type": "wait", "duration": "1s", "connections": {"default": "second"}});
    let nodes = [ask("first", "Begin", "wait"), wait, ask("second", "Go on", "end")];
    let workflow = workflows::of("Waits", &nodes);
    // Neither answers until both have begun.
    let agent = format!(
        r#"echo visit >>visits; mkdir -p "$HOST/seen"; cp visits "$HOST/seen/$CLEW_RUN"
        until [ $(ls "$HOST/seen" | wc -l) = 2 ]; do sleep 0.05; done; {ANSWER}"#
    );
    let runner = host.runner(&["--concurrency", "2"], &agent);
    for run in [host.start(workflow.clone()).await, host.start(workflow).await] {
        assert_eq!(host.endings(&run, 2).await, ["waiting", "completed"]);
        assert_eq!(host.read(&format!("seen/{run}")), "visit\nvisit\n");
    }
    runner.0.signal(Signal::TERM);
    runner.exits(0).await;
}

#[tokio::test]
async fn the_next_agent_waits_until_the_work_is_pushed() {
    let server = Server::start().await;
    let host = Host::at(&server, json!({"leaseSeconds": 3})).await;
    let mut review = ask("review", "Review", "end");
    review["freshAgent"] = json!(true);
    let run = host.start(workflows::of("Reviewed", &[ask("work", "Work", "review"), review])).await;
    let before = r#"echo fetch >>"$HOST/log""#;
    let after =
        r#"[ $CLEW_ENDING = completed ] || sleep 4; echo "push $CLEW_ENDING" >>"$HOST/log""#;
    let _runner =
        host.runner(&["--concurrency", "2", "--before", before, "--after", after], ANSWER);
    assert_eq!(host.endings(&run, 2).await, ["passed", "completed"]);
    eventually("both have pushed", async || (host.read("log").lines().count() == 4).then_some(()))
        .await;
    assert_eq!(host.read("log"), "fetch\npush passed\nfetch\npush completed\n");
}

#[tokio::test]
async fn a_step_that_gets_no_answer_is_given_back_with_the_reason() {
    let server = Server::start().await;
    let refused = r#"clew run answer '{"text": 1}'; echo "exit $?" >>"$HOST/goes""#;
    for (options, agent, said, goes) in [
        (&[][..], "echo Out of credit; exit 3", "exited with 3, and had not answered", 0),
        (&[], "clew run answer 'text: no'", "the answer is not JSON", 0),
        (&[], refused, "in 3 goes the agent gave work no answer", 3),
        (&["--before", "exit 4"], refused, "--before exited with 4", 0),
        (&["--before", "sleep 200", "--hook-timeout", "1"], refused, "--before took over 1", 0),
    ] {
        let host = Host::at(&server, json!({})).await;
        let run = host.start(one_step()).await;
        let printed = host.runner(&[options, &["--once"]].concat(), agent).exits(1).await;
        assert_eq!(host.endings(&run, 1).await, ["released"]);
        assert_contains(&printed, &[said]);
        assert_contains(&host.output(&run).await, &[said]);
        assert_eq!(host.read("goes"), "exit 1\n".repeat(goes));
    }

    let host = Host::at(&server, json!({})).await;
    let run = host.start(one_step()).await;
    host.runner(&["--once", "--after", "false"], &format!("touch unpushed; {ANSWER}"))
        .exits(1)
        .await;
    assert!(host.path(&format!("state/clew/workspaces/coders/{run}/work/unpushed")).exists());
}

#[tokio::test]
async fn output_is_kept_with_no_secret_and_a_flood_keeps_its_end() {
    let server = Server::start().await;
    let host = Host::at(&server, json!({})).await;
    let run = host.start(one_step()).await;
    let agent = format!(
        r#"yes 'A line of a flood, which goes on and on' | head -n 30000; {ANSWER}
        printf 'Mine is '; sleep 0.1; echo "$CLEW_TOKEN"; echo "The model's is $MODEL_KEY" >&2
        printf 'Not text: \000\377, and no newline'"#
    );
    let mut runner = host.command(&["--once", "--", "sh", "-c", &agent]);
    runner.env("MODEL_KEY", "an ordinary phrase");
    Running::start(runner).exits(0).await;
    let output = host.output(&run).await;
    assert_contains(&output, &["Mine is [REDACTED", "model's is [REDACTED", ", and no newline\n"]);
    assert!(output.ends_with("[runner] The run has ended.\n") && !output.contains("ordinary"));
    assert!((100_000..=256 * 1024).contains(&output.len()), "{}", output.len());
}

#[tokio::test]
async fn a_mistake_is_named_and_costs_no_run_a_claim() {
    let server = Server::start().await;
    let host = Host::at(&server, json!({})).await;
    host.runner(&["--once", "--wait", "0"], "true").exits(0).await;
    let run = host.start(one_step()).await;
    fs::write(host.path("plain.sh"), "").unwrap();
    for (arguments, code, said) in [
        ("", 2, "--model"),
        ("--model m -- true", 2, "cannot be used with"),
        ("--allow ls -- true", 2, "--acp"),
        ("--concurrency 0 -- true", 2, "--concurrency"),
        ("--model m", 1, "pass --base-url"),
        ("-- no-such-agent", 1, "there is no program no-such-agent"),
        ("-- ./plain.sh", 1, "that it is executable"),
        ("--hide nowhere -- true", 1, "correct --hide"),
        ("--hide . -- true", 1, "pass --workspaces outside it"),
        ("--workspaces plain.sh -- true", 1, "pass --workspaces"),
    ] {
        let runner = host.command(&Vec::from_iter(arguments.split_whitespace()));
        assert_contains(&Running::start(runner).exits(code).await, &[said]);
    }
    let stranger = server.token("agent-token");
    for (token, code) in [(&*host.owner.http.token, 3), ("clew_wrong", 3), (&stranger, 4)] {
        let mut runner = host.command(&["--", "true"]);
        runner.env("CLEW_TOKEN", token);
        Running::start(runner).exits(code).await;
    }
    assert_eq!(host.hosting(&run).await["claims"], json!([]));
}
