//! Upper bounds on what a schema costs. Validation cannot be interrupted, so its cost is worked
//! out before it starts.

use std::collections::HashSet;

use clew_json::{Node, js};
use serde_json::Value;

use super::{
    references::REFERENCES,
    structure::{Target, UNEVALUATED, children},
};
use crate::{limits::spend_allowance, text::Scanner};

/// Scanning this much text costs as much as applying one schema.
const BYTES_PER_UNIT: usize = 64;
/// A match that may backtrack up to its limit.
const BACKTRACKING_COST: usize = 2_000;
/// What a compiled pattern takes whatever its length, in atoms.
const PATTERN_OVERHEAD: usize = 20;
/// Compiling a larger schema takes too long for a thread that serves calls.
const LARGE_SCHEMA_BYTES: usize = 16 * 1024;

/// How often a definition is applied to one value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Visits {
    /// Deciding on validity remembers each result.
    Once,
    /// Collecting errors does not.
    EveryTime,
}

/// The cost of applying a linked `schema` to `value`, unless it is more than `allowed`.
pub(super) fn of_check(
    schema: &Value,
    value: Node<'_>,
    visits: Visits,
    allowed: usize,
) -> Option<usize> {
    let mut meter = Meter {
        root: schema,
        visits,
        seen: HashSet::new(),
        seen_here: HashSet::new(),
        left: allowed,
    };
    meter.apply(schema, value)?;
    Some(allowed - meter.left)
}

struct Meter<'a> {
    root: &'a Value,
    visits: Visits,
    /// The references that each array and object has been through.
    seen: HashSet<(&'a str, usize)>,
    /// Those of the scalar in hand, which the validator forgets when it moves on.
    seen_here: HashSet<&'a str>,
    left: usize,
}

impl<'a> Meter<'a> {
    fn spend(&mut self, cost: usize) -> Option<()> {
        self.left = self.left.checked_sub(cost)?;
        spend_allowance(cost)
    }

    /// Assumes that every branch is taken. Checking the references has bounded the recursion.
    fn apply(&mut self, schema: &'a Value, value: Node<'_>) -> Option<()> {
        let fields = || value.fields();
        self.spend(
            1 + match value {
                Node::String(text) => text.len() / BYTES_PER_UNIT,
                Node::Array(items) => items.len(),
                Node::Object(fields) => fields.len(),
                _ => 0,
            },
        )?;
        for (keyword, argument) in schema.as_object().into_iter().flatten() {
            self.spend(1)?;
            match (keyword.as_str(), argument) {
                ("$ref", Value::String(reference)) => self.follow(reference, value)?,
                ("allOf" | "anyOf" | "oneOf", Value::Array(parts)) => {
                    parts.iter().try_for_each(|part| self.apply(part, value))?;
                }
                ("dependencies" | "dependentSchemas", Value::Object(parts)) => {
                    parts.values().try_for_each(|part| self.apply(part, value))?;
                }
                ("not" | "if" | "then" | "else", part) => self.apply(part, value)?,
                ("prefixItems", Value::Array(parts)) => {
                    parts
                        .iter()
                        .zip(value.items())
                        .try_for_each(|(part, item)| self.enter(part, item))?;
                }
                ("unevaluatedItems" | "unevaluatedProperties", _) => {
                    // What the validator remembers of references is not relied on here.
                    let visits = std::mem::replace(&mut self.visits, Visits::EveryTime);
                    self.find_evaluated(schema, value)?;
                    self.visits = visits;
                }
                ("items" | "contains", part) => {
                    value.items().try_for_each(|item| self.enter(part, item))?;
                }
                ("properties", Value::Object(parts)) => {
                    let mut listed =
                        fields().filter_map(|(key, field)| Some((parts.get(key)?, field)));
                    listed.try_for_each(|(part, field)| self.enter(part, field))?;
                }
                ("patternProperties", Value::Object(parts)) => {
                    for (pattern, part) in parts {
                        self.spend(
                            fields().map(|(key, _)| match_cost(pattern, key)).sum::<usize>() + 1,
                        )?;
                        fields().try_for_each(|(_, field)| self.enter(part, field))?;
                    }
                }
                ("additionalProperties", part @ Value::Object(_)) => {
                    fields().try_for_each(|(_, field)| self.enter(part, field))?;
                }
                ("propertyNames", part) => {
                    fields().try_for_each(|(key, _)| self.enter(part, Node::String(key)))?;
                }
                ("pattern", Value::String(pattern)) => {
                    self.spend(value.as_str().map_or(0, |text| match_cost(pattern, text)))?;
                }
                ("uniqueItems" | clew_schema::ORDERED_REFERENCES, _) => {
                    self.spend(js::size(value) / BYTES_PER_UNIT)?;
                }
                (_, Value::Array(listed)) => self.spend(listed.len())?,
                _ => {}
            }
        }
        Some(())
    }

    /// To learn which members are left over, the validator tries each part again, and then asks
    /// that part the same.
    fn find_evaluated(&mut self, schema: &'a Value, value: Node<'_>) -> Option<()> {
        let parts = children(schema);
        self.spend(1 + parts.len() + value.children().count())?;
        let patterns = schema.get("patternProperties").and_then(Value::as_object);
        for (pattern, _) in patterns.into_iter().flatten() {
            self.spend(value.fields().map(|(key, _)| match_cost(pattern, key)).sum())?;
        }
        for part in UNEVALUATED.iter().chain(&["contains"]).filter_map(|it| schema.get(it)) {
            value.children().try_for_each(|member| self.enter(part, member))?;
        }
        let target = schema.get("$ref").and_then(|it| self.target(it.as_str()?));
        let parts = parts.iter().filter(|part| part.target == Target::SameValue);
        parts.map(|part| part.schema).chain(target).try_for_each(|part| {
            self.apply(part, value)?;
            self.find_evaluated(part, value)
        })
    }

    fn target(&self, reference: &str) -> Option<&'a Value> {
        self.root.pointer(reference.strip_prefix('#')?)
    }

    /// Goes on to an item, a field or a key.
    fn enter(&mut self, schema: &'a Value, child: Node<'_>) -> Option<()> {
        if !self.seen_here.is_empty() {
            self.seen_here = HashSet::new();
        }
        self.apply(schema, child)
    }

    fn follow(&mut self, reference: &'a str, value: Node<'_>) -> Option<()> {
        let remembers = self.visits == Visits::Once;
        let mut is_new = || match value.address() {
            Some(address) => self.seen.insert((reference, address)),
            None => self.seen_here.insert(reference),
        };
        if remembers && !is_new() {
            return Some(());
        }
        self.apply(self.target(reference)?, value)
    }
}

/// Whether compiling the schema, or a check, may cost far more than reading the value does.
pub(crate) fn may_be_costly(schema: &Value) -> bool {
    js::of_tree(schema, js::size) > LARGE_SCHEMA_BYTES || has_costly_keyword(schema)
}

fn has_costly_keyword(schema: &Value) -> bool {
    const KEYWORDS: [&str; 5] = ["pattern", "patternProperties", "allOf", "anyOf", "oneOf"];
    let is_costly =
        |key: &str| KEYWORDS.iter().chain(&REFERENCES).chain(&UNEVALUATED).any(|it| *it == key);
    match schema {
        Value::Object(fields) => {
            fields.iter().any(|(key, part)| is_costly(key) || has_costly_keyword(part))
        }
        Value::Array(parts) => parts.iter().any(has_costly_keyword),
        _ => false,
    }
}

/// Only lookarounds, backreferences and word boundaries need the engine that backtracks.
fn match_cost(pattern: &str, text: &str) -> usize {
    let backtracks = pattern
        .as_bytes()
        .windows(3)
        .any(|bytes| matches!(bytes, [b'(', b'?', b'=' | b'!' | b'<']))
        || pattern
            .as_bytes()
            .windows(2)
            .any(|bytes| matches!(bytes, [b'\\', b'1'..=b'9' | b'k' | b'b' | b'B']));
    1 + (pattern.len() + text.len()) / BYTES_PER_UNIT
        + if backtracks { BACKTRACKING_COST } else { 0 }
}

/// The size of all of a schema's patterns with their counted repeats written out, which is what
/// compiling them takes in time and memory.
pub(crate) fn pattern_atoms(schema: &Value) -> usize {
    let own = schema.get("pattern").and_then(Value::as_str);
    let keys = schema.get("patternProperties").and_then(Value::as_object).into_iter().flatten();
    let own = own.into_iter().chain(keys.map(|(key, _)| key.as_str())).map(atoms);
    let fields = schema.as_object().into_iter().flat_map(|fields| fields.values());
    let below = fields.chain(schema.as_array().into_iter().flatten()).map(pattern_atoms);
    own.chain(below).fold(0, usize::saturating_add)
}

fn atoms(pattern: &str) -> usize {
    let pattern = super::pattern::rewrite(pattern);
    let mut scanner = Scanner::new(&pattern);
    let (mut total, mut last) = (PATTERN_OVERHEAD, 0_usize);
    let mut totals_at_open_groups = Vec::new();
    while let Some(c) = scanner.next_char() {
        let mut added = 1;
        match c {
            '(' => totals_at_open_groups.push(total),
            ')' => last = total - totals_at_open_groups.pop().unwrap_or(total),
            '{' => {
                let bounds = scanner.take_while(|c| c.is_ascii_digit() || c == ',').split(',');
                added =
                    last.saturating_mul(bounds.filter_map(|n| n.parse().ok()).max().unwrap_or(1));
                last = added;
                scanner.eat("}");
            }
            '[' => {
                while let Some(member) = scanner.next_char().filter(|member| *member != ']') {
                    if member == '\\' {
                        scanner.next_char();
                    }
                }
                last = 1;
            }
            '\\' => {
                // The braces of `\u{2028}` and `\p{L}` are no repeat.
                if matches!(scanner.next_char(), Some('p' | 'P' | 'u')) && scanner.eat("{") {
                    scanner.take_while(|c| c != '}');
                    scanner.eat("}");
                }
                last = 1;
            }
            _ => last = 1,
        }
        total = total.saturating_add(added);
    }
    total
}
