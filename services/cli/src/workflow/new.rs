//! `clew workflow new`

use std::{fs::File, io::Write, path::PathBuf};

use anyhow::{Context, Result};
use clew_document::Syntax;
use clew_library::SLUG_LENGTH;
use clew_protocol::slugify;
use serde_json::{Value, json};

use crate::remote::Remote;

#[derive(Debug, clap::Args)]
pub(crate) struct Arguments {
    /// The file to create: NAME.json or NAME.yaml
    file: PathBuf,
}

pub(super) fn run(
    Arguments { file }: &Arguments,
    remote: &Remote,
    out: &mut impl Write,
) -> Result<()> {
    let syntax = Syntax::of_path(file).context("the file's name must end in .json or .yaml")?;
    let name = file.file_stem().unwrap_or_default().to_string_lossy();
    let server = remote.server()?;
    let schema = format!("{}/api/v1/workflow.schema.json", server.as_str().trim_end_matches('/'));
    let slug = slugify(&name, SLUG_LENGTH, "workflow");
    File::create_new(file)
        .and_then(|mut file| {
            file.write_all(syntax.write(&starter(&schema, &slug, &name)).as_bytes())
        })
        .with_context(|| format!("cannot create {}", file.display()))?;
    match remote.output().is_json {
        true => writeln!(out, "{}", json!({"file": file.to_string_lossy(), "slug": slug}))?,
        false => {
            writeln!(out, "{}: created. Edit it, then `clew workflow push` it.", file.display())?
        }
    }
    Ok(())
}

fn starter(schema: &str, slug: &str, name: &str) -> Value {
    json!({
        "$schema": schema,
        "slug": slug,
        "metadata": {
            "name": name,
            "description": "Do a task, then check it. Say here when an agent should choose this.",
            "version": "1.0.0",
            "schemaVersion": 1,
        },
        "nodes": [
            {"id": "start", "type": "start", "connections": {"default": "work"}},
            {
                "id": "work",
                "type": "agent-directive",
                "directive": "{{task}}\n{{#if check}}\nThe last check found: {{check.findings}}{{/if}}",
                "completionCondition": "The task is done.",
                "connections": {"success": "check"},
            },
            {
                "id": "check",
                "type": "agent-directive",
                "directive": "Check the result against the task.",
                "completionCondition": "Each part of the task has been checked.",
                "inputSchema": {
                    "type": "object",
                    "properties": {"passed": {"type": "boolean"}, "findings": {"type": "string"}},
                    "required": ["passed", "findings"],
                },
                "cases": [{
                    "when": {"operator": "eq", "left": {"contextPath": "passed"}, "right": false},
                    "output": "again",
                }],
                "connections": {"success": "end", "again": "work"},
            },
            {"id": "end", "type": "end"},
        ],
    })
}
