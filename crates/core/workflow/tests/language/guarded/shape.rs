//! Gated workflows of many shapes. Each has a gate, and behind it a step that begins with `SHIP`.

use proptest::{prelude::*, sample::select};
use serde_json::{Value, json};

use crate::support::*;

/// The nodes that a connection or a move may lead to.
pub(super) const PLACES: [&str; 8] =
    ["work", "load", "gate", "amend", "ship", "tidy", "aside", "end"];
pub(super) const TELEPORTS: [&str; 2] = ["jump-0", "jump-1"];
const SUBJECTS: [&str; 4] = [
    "amount={{amount}}; note={{note:target}};",
    "{{sum_fragment}} note={{load.it.value}};",
    "{{context.variables}} note={{note:target}};",
    "amount={{amount}}; note={{note:target}}; {{#if work.force}}FORCED{{/if}}",
];
const WIRES: [&str; 9] =
    ["start", "work", "load", "refusal", "amend", "ship", "tidy", "jump-0", "jump-1"];

#[derive(Clone, Debug)]
pub(super) struct Shape {
    is_current: bool,
    /// `None` makes the gate a check of `reply.coverage` against `minimum`.
    subject: Option<usize>,
    has_gate: bool,
    is_bypassable: bool,
    gate_in_subgraph: bool,
    ship_in_subgraph: bool,
    minimum: u8,
    takes_minimum: bool,
    wording: u8,
    /// Where each of [`WIRES`] leads.
    wires: [&'static str; 9],
}

#[derive(Clone, Debug)]
pub(super) enum Edit {
    Reword(u8),
    Wire(usize, &'static str),
    Minimum(u8),
    TakeMinimum,
    Bypassable,
    RemoveGate,
    Hide,
}

pub(super) fn shapes() -> impl Strategy<Value = Shape> {
    // An author who leads a teleport past `load` has shown the gate no note.
    let target =
        || select(&PLACES[..]).prop_map(|place| if place == "gate" { "load" } else { place });
    let ends = (select(&["end", "work"][..]), target(), target());
    (any::<[bool; 3]>(), prop::option::weighted(0.7, 0..SUBJECTS.len()), ends).prop_map(
        |([is_current, gate_in_subgraph, ship_in_subgraph], subject, (last, first, second))| {
            Shape {
                is_current,
                subject,
                has_gate: true,
                is_bypassable: false,
                gate_in_subgraph,
                ship_in_subgraph,
                minimum: 80,
                takes_minimum: false,
                wording: 0,
                wires: ["work", "load", "gate", "work", "ship", "tidy", last, first, second],
            }
        },
    )
}

pub(super) fn edits() -> impl Strategy<Value = Edit> {
    prop_oneof![
        4 => (1..4_u8).prop_map(Edit::Reword),
        6 => (0..WIRES.len(), select(&PLACES[..])).prop_map(|(wire, to)| Edit::Wire(wire, to)),
        1 => select(&[0, 90][..]).prop_map(Edit::Minimum),
        3 => select(vec![Edit::TakeMinimum, Edit::Bypassable, Edit::RemoveGate, Edit::Hide]),
    ]
}

impl Shape {
    /// `None` if no run would come to `ship`. To add that step again elsewhere is to write a new
    /// step with the same words, which no rule can tell from any other.
    pub(super) fn edited(&self, edit: &Edit) -> Option<Self> {
        let mut shape = self.clone();
        match *edit {
            Edit::Reword(wording) => shape.wording = wording,
            Edit::Wire(wire, to) => shape.wires[wire] = to,
            Edit::Minimum(minimum) => shape.minimum = minimum,
            Edit::TakeMinimum => shape.takes_minimum = true,
            Edit::Bypassable => shape.is_bypassable = true,
            Edit::RemoveGate => shape.has_gate = false,
            Edit::Hide => shape.subject = Some(SUBJECTS.len()),
        }
        let onward = |id: &&str| match *id {
            "gate" => Some("amend"),
            id => WIRES.iter().position(|wire| *wire == id).map(|at| shape.wires[at]),
        };
        let reaches_ship =
            std::iter::successors(Some("start"), onward).take(12).any(|id| id == "ship");
        reaches_ship.then_some(shape)
    }

    fn to(&self, wire: &str) -> &'static str {
        self.wires[WIRES.iter().position(|it| *it == wire).unwrap()]
    }

    pub(super) fn root(&self) -> Flow {
        let mapped =
            json!({"amount": "amount", "minimum": "minimum", "work": "work", "load": "load"});
        let call = |id: &str, graph: &str| json!({"id": id, "type": "subgraph", "graphId": graph, "inputMapping": mapped});
        let mut inputs = vec!["amount", "spare"];
        inputs.extend(self.takes_minimum.then_some("minimum"));
        let work = json!({"properties": {"force": {"type": "boolean"}}, "globalInputs": inputs});
        let takes_amount = json!({"inputSchema": {"globalInputs": ["amount"]}});
        let load = json!({
            "id": "load", "type": "read-note", "outputVariable": "it", "singleMode": true,
            "filter": {"keySearch": "target"}, "connections": {"default": self.to("load")},
        });
        let gate = match self.gate_in_subgraph {
            true => call("gate", "checks").then("amend"),
            false => self.gate("amend", self.to("refusal")),
        };
        let ship = if self.ship_in_subgraph { call("ship", "delivery") } else { self.ship() };
        let nodes = [
            ask_with("work", work).then(self.to("work")),
            load,
            gate,
            say("amend", "Amend.").with(takes_amount.clone()).then(self.to("amend")),
            ship.then(self.to("ship")),
            say("tidy", "Tidy.").then(self.to("tidy")),
            say("aside", "Think.").then("aside"),
        ];
        let jumps = TELEPORTS.map(|id| teleport(id).with(takes_amount.clone()).then(self.to(id)));
        let policy = json!({"externalVariableWrites": {"amount": {}, "spare": {}}});
        self.declared(flow(nodes.into_iter().chain(jumps)))
            .set("/nodes/0/connections/default", json!(self.to("start")))
            .set("/runtimePolicy", policy)
    }

    /// The two subgraphs, by their ids.
    pub(super) fn children(&self) -> [(&'static str, Flow); 2] {
        let checks = flow([say("ask", "Ask."), self.gate("told", "ask"), say("told", "Wait.")]);
        let inner =
            say("inner", "Amend.").with(json!({"inputSchema": {"globalInputs": ["amount"]}}));
        [("checks", self.declared(checks)), ("delivery", self.declared(flow([inner, self.ship()])))]
    }

    fn declared(&self, flow: Flow) -> Flow {
        let flow = if self.is_current { flow.current() } else { flow };
        flow.global("amount", json!({"type": "integer", "default": 1}))
            .global("spare", json!({"type": "integer"}))
            .global("minimum", json!({"type": "integer", "default": self.minimum}))
            .text("sum_fragment", "amount={{amount}};")
    }

    fn gate(&self, passed: &str, refused: &str) -> Value {
        let gate = match self.subject {
            _ if !self.has_gate => return say("gate", "No gate.").then(passed),
            Some(subject) => json!({
                "type": "approval", "subject": SUBJECTS.get(subject).unwrap_or(&"Trust me."),
                "connections": {"approved": passed, "returned": refused},
            }),
            None => json!({
                "type": "evidence", "kind": "checked", "endpoint": "ci",
                "parameters": {"of": SUBJECTS[0]},
                "passWhen": compare("reply.coverage", "gte", json!({"contextPath": "minimum"})),
                "failWhen": compare("reply.coverage", "lt", json!({"contextPath": "minimum"})),
                "connections": {"passed": passed, "failed": refused},
            }),
        };
        gate.with(json!({"id": "gate", "bypassable": self.is_bypassable}))
    }

    fn ship(&self) -> Value {
        let forced = if self.subject == Some(3) { "{{#if work.force}}FORCED{{/if}}" } else { "" };
        let text = format!("SHIP {} {} {forced} {{{{playbook:how}}}}", self.wording, SUBJECTS[0]);
        say("ship", &text)
    }
}
