use serde_json::{Value, json};

use crate::support::{
    Http, Server, assert_contains,
    workflows::{ask, of},
};

const MB: usize = 1_000_000;

fn taking_anything() -> Value {
    taking(&json!({}))
}

fn taking(data: &Value) -> Value {
    let mut take = ask("take", "Send it", "show");
    take["inputSchema"] = json!({"type": "object", "properties": {"data": data}});
    of("Bulk", &[take, ask("show", "{{take.data.length}}", "end")])
}

#[tokio::test]
#[cfg_attr(not(target_os = "linux"), ignore = "it reads /proc")]
async fn an_answer_of_millions_of_values_is_refused_and_an_ordinary_large_one_is_not() {
    let server = Server::start().await;
    let agent = server.agent().await;
    let step = agent.run(taking_anything()).await;
    let zeros = format!(r#"{{"data":[{}0]}}"#, "0,".repeat(9 * MB / 2));

    let (run, attempt) = (step.run(), step.attempt());
    let over_mcp = |input: &str| {
        let arguments =
            format!(r#"{{"processId":"{run}","attemptId":"{attempt}","input":{input}}}"#);
        let params = format!(r#"{{"name":"step","arguments":{arguments}}}"#);
        let message =
            format!(r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{params}}}"#);
        agent.http.request(reqwest::Method::POST, "/mcp").body(message)
    };
    let path = format!("/api/v1/runs/{run}/attempts/{attempt}");
    let over_rest = agent.http.request(reqwest::Method::PUT, &path);
    let before = server.peak_memory();
    for request in [
        over_mcp(&zeros),
        over_mcp(&format!("{zeros:?}")),
        over_rest.body(format!(r#"{{"input":{zeros}}}"#)),
    ] {
        let refusal = Http::send(request).await.text;
        assert_contains(&refusal, &["LIMIT_EXCEEDED", "too many values: the limit is 250000"]);
    }
    let upload = agent.http.request(reqwest::Method::POST, "/api/v1/workflows").body(zeros.clone());
    assert_contains(&Http::send(upload).await.text, &["the limit of 250000 values"]);
    let grown = server.peak_memory() - before;
    assert!(grown < 10 * zeros.len(), "the process grew by {grown} bytes");

    let finding = json!({"file": "src/lib.rs", "line": 12, "message": "x".repeat(60)});
    let findings = json!({"data": vec![finding; 20_000]});
    assert_eq!(agent.answer(&step, findings).await.task(), "20000");
}

#[tokio::test]
#[cfg_attr(not(target_os = "linux"), ignore = "it reads /proc")]
async fn an_answer_of_any_shape_takes_less_than_ten_times_its_size() {
    let nested = (0..9).fold(json!([]), |inner, _| json!([inner]));
    let (anything, texts) = (json!({}), json!({"items": {"type": "string"}}));
    let lists = json!({"items": {"$ref": "#/properties/data/definitions/list"}, "definitions": {"list": {"type": "array"}}});
    for (item, values, schema) in [
        (json!(0), 1, &anything),
        (json!({"a": 0}), 2, &anything),
        (nested, 10, &anything),
        (json!([]), 1, &lists),
        (json!(false), 1, &texts),
    ] {
        // What the allocator happens to keep only ever adds to it.
        let mut times = Vec::new();
        while times.last().is_none_or(|last| *last >= 10.0) {
            assert!(times.len() < 3, "answers of {item} took {times:.1?} times their size");
            let (grown, shown) = growth_for(&item, 249_000 / values, schema).await;
            match *schema == texts {
                true => assert_contains(&shown, &["data[19]: must be of type string"]),
                false => assert_eq!(shown, (249_000 / values).to_string()),
            }
            times.push(grown);
        }
    }
}

/// How far an answer of `count` items raises a new server's peak memory, in times its size, and the
/// task that follows it.
async fn growth_for(item: &Value, count: usize, schema: &Value) -> (f64, String) {
    let server = Server::start().await;
    let agent = server.agent().await;
    let answer = |count| json!({"data": vec![item; count]});
    // The program's own pages count as they are first used.
    agent.answer(&agent.run(taking(schema)).await, answer(count / 6)).await;

    let step = agent.run(taking(schema)).await;
    let before = server.peak_memory();
    let shown = agent.answer(&step, answer(count)).await.task().to_owned();
    ((server.peak_memory() - before) as f64 / answer(count).to_string().len() as f64, shown)
}

#[tokio::test]
async fn a_turn_that_turns_out_costly_begins_again_and_is_applied_once() {
    let server = Server::start().await;
    let agent = server.agent().await;
    let mut workflow = taking_anything();
    let save = json!({
        "id": "save", "type": "write-note", "key": "seen", "source": "once",
        "connections": {"default": "show"},
    });
    let nested = "{{#each take.data}}{{#each take.data}}{{#if this}}.{{/if}}{{/each}}{{/each}}";
    workflow["nodes"][1]["connections"]["success"] = "save".into();
    workflow["nodes"][2]["directive"] =
        format!("{{{{save.writeNoteResults[0].version}}}}{nested}").into();
    workflow["nodes"].as_array_mut().unwrap().push(save);

    let shown = agent.answer(&agent.run(workflow).await, json!({"data": vec![1; 100]})).await;
    assert_eq!(shown.task(), format!("1{}", ".".repeat(10_000)));
}
