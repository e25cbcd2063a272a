//! `help` serves the manual's own pages, so that the two cannot drift.

use clew_edge::PAGES;
use clew_identity::Principal;
use clew_knowledge::Extent;
use clew_protocol::{Audience, Problem, Result, excerpt};
use serde_json::Value;

use crate::{Tools, catalog};

const SYSTEM_PROMPT: &str = "system-prompt";

/// What an agent is most likely to need. The index lists the other pages by their titles.
const FOR_AGENTS: &[(&str, &str)] = &[
    (SYSTEM_PROMPT, "how to work with Clew, in full"),
    ("introduction", "what Clew is, and its words"),
    ("quickstart", "a first run, call by call"),
    ("tools", "every tool and argument"),
    ("session", "finding, inspecting and annotating runs"),
    ("manage", "reading, editing and sharing workflows, and playbooks"),
    ("context", "reading more, searching, memory and limits during a step"),
    ("notes", "text that is kept between runs"),
    ("artifacts", "pages that you publish for people"),
    ("settings", "settings, and the prompts for each agent and model"),
    ("errors", "attempts, error codes and the way out of each"),
    ("notifications", "the channels through which a person is reached"),
    ("built-in-workflows", "the workflows that come with Clew"),
    ("authoring", "writing a workflow, on one page"),
    ("workflows", "the workflow format, variables and answers"),
    ("nodes", "each type of node"),
    ("gates", "approvals, evidence and waits"),
    ("branches", "running workflows side by side, and reading their results"),
    ("roles", "roles, outcomes, inputs and limits of a step"),
    ("prompts", "the blocks that a step is given, and overriding them"),
    ("knowledge", "writing skills, standards and documents"),
    ("templates", "templates, conditions and expressions"),
    ("validation", "what the validator checks, and the limits"),
    ("patterns", "worked examples for authors"),
];

impl Tools {
    pub(crate) async fn help(
        &self,
        caller: &Principal,
        audience: &Audience,
        topics: &[String],
    ) -> Result<String> {
        let (mut names, mut texts) = (Vec::new(), Vec::new());
        for topic in topics {
            let name = topic.trim().trim_end_matches(".md").to_lowercase();
            if names.contains(&name) {
                continue;
            }
            texts.push(match name.as_str() {
                SYSTEM_PROMPT => {
                    let whole =
                        self.knowledge.instructions(caller.actor(), audience, Extent::Whole);
                    whole.await?.to_string()
                }
                "tools" => format!("{}\n## Reference\n{}", page(&name)?, reference(audience)),
                _ => page(&name)?.into(),
            });
            names.push(name);
        }
        Ok(if texts.is_empty() { index() } else { texts.join("\n---\n\n") })
    }
}

fn page(name: &str) -> Result<&'static str> {
    PAGES.iter().find(|(page, _)| *page == name).map(|(_, text)| *text).ok_or_else(|| {
        let name = excerpt(name, 100);
        Problem::invalid(format!("`topic`: there is no topic '{name}'.\n\n{}", index()))
    })
}

pub(crate) fn title(page: &str) -> &str {
    page.lines().next().unwrap_or_default().trim_matches(['#', ' '])
}

fn index() -> String {
    let line = |(name, summary): (&str, &str)| format!("- `{name}`: {summary}\n");
    let first: String = FOR_AGENTS.iter().copied().map(line).collect();
    let others = PAGES.iter().filter(|(page, _)| FOR_AGENTS.iter().all(|(name, _)| name != page));
    let others: String = others.map(|(name, text)| line((name, title(text)))).collect();
    format!(
        "# Help topics\n\nRead one with help({{ topic: \"quickstart\" }}).\n\n{first}\n\
         For those who run Clew, or call it from a program:\n\n{others}"
    )
}

fn reference(audience: &Audience) -> String {
    let text =
        |value: &Value, key| value.get(key).and_then(Value::as_str).unwrap_or_default().to_owned();
    let mut reference = String::new();
    for tool in &catalog::catalog(audience).tools {
        reference +=
            &format!("\n### `{}`\n\n{}\n\n", text(tool, "name"), text(tool, "description"));
        let properties = tool.pointer("/inputSchema/properties").and_then(Value::as_object);
        for (name, schema) in properties.into_iter().flatten() {
            let kind = schema.get("enum").map_or_else(|| text(schema, "type"), Value::to_string);
            let line = format!("- `{name}` ({kind}): {}", text(schema, "description"));
            reference += line.trim_end_matches([':', ' ']);
            reference.push('\n');
        }
    }
    reference
}
