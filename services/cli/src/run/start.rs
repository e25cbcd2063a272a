//! `clew run start`

use std::io::{self, Write};

use anyhow::{Result, anyhow, ensure};
use clew_protocol::{PoolName, SpendLimit, Started, TimeLimit, Usd};
use clew_rest::Client;
use reqwest::Method;
use serde_json::{Map, Value, json};

use super::result::{self, assignment};
use crate::remote::{Exit, Remote};

#[derive(Debug, clap::Args)]
pub(crate) struct Arguments {
    /// Its slug, handle/slug or id
    workflow: String,
    /// What is to be done
    #[arg(long)]
    task: Option<String>,
    /// A parameter, which gets the type that the workflow declares. May be repeated
    #[arg(long = "var", value_name = "NAME=VALUE", value_parser = assignment)]
    variables: Vec<(String, String)>,
    /// The pool whose agents take its steps [default: none, so your own agent does]
    #[arg(long)]
    pool: Option<PoolName>,
    /// From -10 to 10. Higher ones are claimed first [default: 0]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    priority: Option<i16>,
    /// Park it once its agents have used this many tokens
    #[arg(long, value_name = "N")]
    max_tokens: Option<i64>,
    /// Park it once they have spent this many dollars
    #[arg(long, value_name = "AMOUNT")]
    max_usd: Option<Usd>,
    /// Park it after this long, such as 45m or 2h
    #[arg(long, value_name = "DURATION")]
    max_duration: Option<TimeLimit>,
    /// The same key again gives the same run, so that a job which is retried starts no second one
    #[arg(long, value_name = "KEY")]
    idempotency_key: Option<String>,
    /// Wait for its result, and fail unless it completes
    #[arg(long)]
    wait: bool,
}

pub(super) async fn run(remote: &Remote, client: &Client, asked: &Arguments) -> Result<Exit> {
    let limit =
        SpendLimit { tokens: asked.max_tokens, usd: asked.max_usd, duration: asked.max_duration };
    let mut request = client.request(Method::POST, &["runs"]).json(&json!({
        "workflowId": asked.workflow,
        "task": asked.task,
        "variables": variables(client, asked).await?,
        "pool": asked.pool,
        "priority": asked.priority,
        "spendLimit": (limit != SpendLimit::default()).then_some(limit),
    }));
    if let Some(key) = &asked.idempotency_key {
        request = request.header("Idempotency-Key", key);
    }
    let started: Started = client.json(request).await?;
    let run = started.execution_id.to_string();
    if !asked.wait {
        remote.output().show(&started, run)?;
        return Ok(Exit::Success);
    }
    // The run outlives this command, so whoever interrupts it must have the id.
    let id = json!(started).to_string();
    let line =
        if remote.output().is_json { id } else { format!("Started {run}. Waiting for its end.") };
    writeln!(io::stderr(), "{line}")?;
    result::print(remote, &run, true).await
}

async fn variables(client: &Client, asked: &Arguments) -> Result<Map<String, Value>> {
    let mut variables = Map::new();
    if asked.variables.is_empty() {
        return Ok(variables);
    }
    let workflow: Value = client.json(client.get(&["workflows", &asked.workflow])).await?;
    let registry = workflow.pointer("/definition/variableRegistry");
    for (name, text) in &asked.variables {
        let declared = registry.and_then(|registry| registry.get(name)?.get("type"));
        let value = typed(text, declared).map_err(|why| anyhow!("--var {name}: {why}"))?;
        let is_new = variables.insert(name.clone(), value).is_none();
        ensure!(is_new, "--var {name} is given twice; give each name once");
    }
    Ok(variables)
}

/// Text stays text wherever that is the only type, so that a commit `1234e56` is no number. A name
/// that is not declared is left for the server to refuse.
fn typed(text: &str, declared: Option<&Value>) -> Result<Value, String> {
    let types: Vec<_> = match declared {
        Some(Value::Array(types)) => types.iter().filter_map(Value::as_str).collect(),
        declared => vec![declared.and_then(Value::as_str).unwrap_or("string")],
    };
    let fits = |value: &Value| {
        types.iter().any(|kind| match *kind {
            "integer" => value.as_f64().is_some_and(|number| number.fract() == 0.0),
            "number" => value.is_number(),
            "boolean" => value.is_boolean(),
            "array" => value.is_array(),
            "object" => value.is_object(),
            "null" => value.is_null(),
            _ => false,
        })
    };
    match clew_document::parse_exact(text).ok().filter(fits) {
        Some(value) => Ok(value),
        None if types.contains(&"string") => Ok(text.into()),
        None => {
            Err(format!("its type is {}, and {text:?} is not that in JSON", types.join(" or ")))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_gets_its_declared_type() {
        for (text, declared, expected) in [
            ("1234e56", json!("string"), json!("1234e56")),
            ("\"quoted\"", json!("string"), json!("\"quoted\"")),
            ("18446744073709551615", json!("integer"), json!(u64::MAX)),
            ("true", json!("boolean"), json!(true)),
            ("[1]", json!("array"), json!([1])),
            ("null", json!(["string", "null"]), json!(null)),
            ("7", json!(["string", "null"]), json!("7")),
        ] {
            assert_eq!(typed(text, Some(&declared)), Ok(expected));
        }
        assert_eq!(typed("7", None), Ok(json!("7")));
        for (text, declared) in [("1.5", "integer"), ("yes", "boolean"), ("1e999", "number")] {
            assert!(typed(text, Some(&declared.into())).is_err(), "{text}");
        }
    }
}
