//! Keeps the results of many branches from filling a step's text.

use clew_json::{Json, Node, js};

use crate::{
    run::state::Frame,
    variables::{Bindings, Datum},
};

/// Of each variable that holds results.
const SHOWN_BYTES: usize = 24_000;

impl Frame {
    /// Shorter stand-ins for the variables that hold a parallel node's result, or its `results`, and
    /// the words that tell an agent so. They are known by their shape, since they may be copies.
    pub(in crate::run) fn abridged_results(&self, run: &str) -> Option<(Bindings, String)> {
        let (mut shorter, mut advice) = (Bindings::new(), String::new());
        for (name, value) in self.context.iter() {
            let inner = value.get("results").filter(|_| value.get("succeeded").is_some());
            let results = inner.unwrap_or(value);
            if !results.children().next().is_some_and(is_result) || js::size(results) <= SHOWN_BYTES
            {
                continue;
            }
            let (first, whole) = first_of(results);
            let stand_in =
                if inner.is_some() { value.with("results", first.node()) } else { first };
            shorter.insert(name.into(), Datum::inert(stand_in));
            let is_node = self.program.workflow.has_node(name);
            advice += &format!(
                "\n\nThe results in \"{name}\" are too long to show: this step has only {whole} of the \
                 {} whole. Read them all, in pages, with session({{ action: \"branches\", \
                 executionId: \"{run}\"{} }}).",
                results.children().count(),
                if is_node { format!(", nodeId: \"{name}\"") } else { String::new() },
            );
        }
        (!shorter.is_empty()).then_some((shorter, advice))
    }
}

fn is_result(value: Node<'_>) -> bool {
    ["executionId", "status", "output"].iter().all(|field| value.get(field).is_some())
}

/// The leading results that fit, and their number. Named ones all stay, the others without output.
fn first_of(results: Node<'_>) -> (Json, usize) {
    let mut bytes = 0;
    let fitting = results.children().take_while(|result| {
        bytes += js::size(*result);
        bytes <= SHOWN_BYTES
    });
    let whole = fitting.count();
    if results.as_array().is_some() {
        return (Json::array(results.items().take(whole)), whole);
    }
    let each = results.fields().enumerate().map(|(place, (name, result))| match place < whole {
        true => (name, Json::from(result)),
        false => (name, result.with("output", Node::Null).with("omitted", Node::Bool(true))),
    });
    (Json::object(each), whole)
}
