//! Finding text in a definition: literally, and in any case of any script.

use clew_protocol::excerpt;
use serde::Serialize;
use serde_json::{Value, json};

use crate::definition::{self, Object, text};

const CONTEXT_CHARS: usize = 60;
const MAX_MATCHES_PER_RESULT: usize = 10;

#[derive(Debug)]
pub struct Search {
    pub query: String,
    /// Also searches the registry.
    pub include_variables: bool,
    /// Gives only the text around each match, and not the whole node too.
    pub snippets_only: bool,
}

#[derive(Debug, PartialEq, Eq, Serialize)]
struct Match {
    /// The path within the node or the registry entry.
    field: String,
    snippet: String,
}

impl Search {
    pub(super) fn within(&self, definition: &Object) -> Value {
        let needle: String = self.query.chars().flat_map(char::to_lowercase).collect();
        let find = |name: &str, value| {
            let mut matches = Vec::new();
            let snippet = snippet(name, &needle);
            matches.extend(snippet.map(|snippet| Match { field: "name".into(), snippet }));
            collect(value, "", &needle, &mut matches);
            Some(matches).filter(|matches| !matches.is_empty())
        };
        let in_nodes = definition::nodes(definition).iter().filter_map(|node| {
            let (id, kind, matches) = (text(node, "id"), text(node, "type"), find("", node)?);
            Some(match self.snippets_only {
                true => json!({"nodeId": id, "type": kind, "matches": matches}),
                false => json!({"nodeId": id, "type": kind, "matches": matches, "node": node}),
            })
        });
        let globals = definition::registry(definition).filter(|_| self.include_variables);
        let in_globals = globals.into_iter().flatten().filter_map(|(name, entry)| {
            Some(json!({"variableName": name, "matches": find(name, entry)?}))
        });
        let results: Vec<_> = in_nodes.chain(in_globals).collect();
        json!({"resultCount": results.len(), "results": results})
    }
}

fn collect(value: &Value, path: &str, needle: &str, matches: &mut Vec<Match>) {
    if matches.len() >= MAX_MATCHES_PER_RESULT {
        return;
    }
    let found = |text| Some(Match { field: path.into(), snippet: snippet(text, needle)? });
    match value {
        Value::String(text) => matches.extend(found(text)),
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                collect(item, &format!("{path}[{index}]"), needle, matches);
            }
        }
        Value::Object(fields) => {
            for (key, field) in fields {
                // The keys of schemas and connections are the author's own words.
                if !path.is_empty() && matches.len() < MAX_MATCHES_PER_RESULT {
                    matches.extend(found(key));
                }
                let (dot, key) = (if path.is_empty() { "" } else { "." }, excerpt(key, 100));
                collect(field, &format!("{path}{dot}{key}"), needle, matches);
            }
        }
        _ => {}
    }
}

/// The text around the first match of `needle`, which is lowercase.
fn snippet(text: &str, needle: &str) -> Option<String> {
    let folded: String = text.chars().flat_map(char::to_lowercase).collect();
    let found = folded.find(needle)?;
    // A letter's two cases may differ in length, so the place is counted again in the original.
    let mut passed = 0;
    let before = text.chars().take_while(|letter| {
        passed += letter.to_lowercase().map(char::len_utf8).sum::<usize>();
        passed <= found
    });
    let skipped = before.count().saturating_sub(CONTEXT_CHARS);
    let rest = text.char_indices().nth(skipped).and_then(|(start, _)| text.get(start..))?;
    let shown = excerpt(rest, 2 * CONTEXT_CHARS + needle.chars().count());
    Some(format!("{}{shown}", if skipped > 0 { "…" } else { "" }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_snippet_shows_the_match_as_it_was_written() {
        let text = format!("{}ПРОВЕРЬ{}", "İ".repeat(200), "я".repeat(200));
        let expected = format!("…{}ПРОВЕРЬ{}…", "İ".repeat(60), "я".repeat(60));
        assert_eq!(snippet(&text, "проверь"), Some(expected));
        assert_eq!(snippet("a_c", "a%c"), None);
    }
}
