//! Builders for small workflows, and a run that reads like an agent's side of the talk.

use std::sync::Arc;

use clew_workflow::{
    Abort, Fault, Launch, Next, Note, Outcome, Refusal, Sandbox, Task, Verdict, Workflow, validate,
};
use serde_json::{Value, json};

pub(crate) const UNDEFINED: &str = "[[UNDEFINED_VARIABLE]]";

/// A definition under construction.
#[derive(Clone)]
pub(crate) struct Flow(pub(crate) Value);

/// Puts the nodes between a start and an end, each leading to the next unless it says otherwise.
pub(crate) fn flow(nodes: impl IntoIterator<Item = Value>) -> Flow {
    let mut nodes: Vec<_> =
        [json!({"id": "start", "type": "start"})].into_iter().chain(nodes).collect();
    nodes.push(json!({"id": "end", "type": "end"}));
    for index in 1..nodes.len() {
        let next = nodes[index]["id"].clone();
        let node = &mut nodes[index - 1];
        let output = match node["type"].as_str().unwrap() {
            "end" => continue,
            "agent-directive" | "teleport" | "subgraph" | "parallel" | "materialize" => "success",
            "lock" => "unlocked",
            "approval" => "approved",
            "evidence" => "passed",
            "condition" if node.get("condition").is_some() => "false",
            _ => "default",
        };
        if node["connections"][output].is_null() {
            node["connections"][output] = next;
        }
    }
    Flow(json!({
        "metadata": {"name": "Test", "description": "A test", "version": "1.0.0"},
        "nodes": nodes,
    }))
}

/// A directive that takes an empty answer.
pub(crate) fn say(id: &str, directive: &str) -> Value {
    json!({
        "id": id,
        "type": "agent-directive",
        "directive": directive,
        "completionCondition": "Done.",
    })
}

/// A directive whose answer may have these fields.
pub(crate) fn ask(id: &str, properties: Value) -> Value {
    ask_with(id, json!({"type": "object", "properties": properties}))
}

pub(crate) fn ask_with(id: &str, schema: Value) -> Value {
    say(id, "Answer.").with(json!({"inputSchema": schema}))
}

pub(crate) fn compute(id: &str, expressions: &[&str]) -> Value {
    json!({"id": id, "type": "expression", "expressions": expressions})
}

pub(crate) fn teleport(id: &str) -> Value {
    say(id, "Start over.").with(
        json!({"type": "teleport", "hint": "When {{stuck}}", "connections": {"success": "end"}}),
    )
}

pub(crate) fn compare(path: &str, operator: &str, right: Value) -> Value {
    json!({"operator": operator, "left": {"contextPath": path}, "right": right})
}

pub(crate) fn note(key: &str, value: &str, tags: &[&str]) -> Note {
    let tags = tags.iter().map(|tag| (*tag).to_owned()).collect();
    Note { key: key.into(), value: value.into(), tags, version: 1, created_at: 1, updated_at: 2 }
}

pub(crate) trait With: Sized {
    /// Adds or replaces fields.
    fn with(self, fields: Value) -> Self;

    fn on_error(self, target: &str) -> Self {
        self.with(json!({"connections": {"error": target}}))
    }

    fn then(self, target: &str) -> Self {
        self.with(json!({"connections": {"success": target}}))
    }
}

impl With for Value {
    fn with(mut self, fields: Value) -> Self {
        self.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        self
    }
}

impl Flow {
    /// Sets the value at a JSON pointer, whose parent must exist.
    pub(crate) fn set(mut self, pointer: &str, value: Value) -> Self {
        let (parent, key) = pointer.rsplit_once('/').unwrap();
        self.0.pointer_mut(parent).unwrap()[key] = value;
        self
    }

    pub(crate) fn without(mut self, pointer: &str) -> Self {
        let (parent, key) = pointer.rsplit_once('/').unwrap();
        self.0.pointer_mut(parent).unwrap().as_object_mut().unwrap().shift_remove(key).unwrap();
        self
    }

    pub(crate) fn current(self) -> Self {
        self.set("/metadata/schemaVersion", json!(1))
    }

    pub(crate) fn initial(self, data: Value) -> Self {
        self.set("/nodes/0/initialData", data)
    }

    pub(crate) fn global(mut self, name: &str, schema: Value) -> Self {
        self.0["variableRegistry"][name] = json!({"description": "A global"}).with(schema);
        self
    }

    pub(crate) fn text(self, name: &str, default: &str) -> Self {
        self.global(name, json!({"type": "string", "default": default}))
    }

    pub(crate) fn compile(&self) -> Arc<Workflow> {
        Arc::new(Workflow::compile(&self.0).unwrap())
    }

    pub(crate) fn sandbox(&self) -> Sandbox {
        Sandbox::new(self.compile())
    }

    pub(crate) fn start(&self) -> Run {
        Run::start(self.sandbox())
    }

    pub(crate) fn abort(&self) -> Abort {
        self.sandbox().start(Launch::default()).unwrap_err()
    }

    pub(crate) fn errors(&self) -> Vec<&'static str> {
        validate(&self.0).errors.iter().map(|fault| fault.code).collect()
    }

    pub(crate) fn warnings(&self) -> Vec<&'static str> {
        assert_eq!(validate(&self.0).errors, []);
        validate(&self.0).warnings.iter().map(|fault| fault.code).collect()
    }

    #[track_caller]
    pub(crate) fn only_error(&self) -> Fault {
        let [fault] = validate(&self.0).errors.try_into().unwrap();
        fault
    }
}

/// A run whose state goes through storage between steps.
pub(crate) struct Run {
    sandbox: Sandbox,
    pub(crate) last: Outcome,
}

impl Run {
    pub(crate) fn start(sandbox: Sandbox) -> Self {
        Self::launch(sandbox, Launch::default())
    }

    pub(crate) fn launch(mut sandbox: Sandbox, launch: Launch) -> Self {
        let last = sandbox.start(launch).unwrap();
        Self { sandbox, last }
    }

    pub(crate) fn try_answer(&mut self, input: Value) -> Result<&Verdict, Abort> {
        self.last.state = self.sandbox.store(self.last.state.clone()).unwrap();
        self.last = self.sandbox.answer(self.last.state.clone(), input)?;
        Ok(&self.last.verdict)
    }

    #[track_caller]
    pub(crate) fn answer(&mut self, input: Value) -> &mut Self {
        assert_eq!(self.try_answer(input), Ok(&Verdict::Accepted));
        self
    }

    #[track_caller]
    pub(crate) fn refuse(&mut self, input: Value) -> Refusal {
        match self.try_answer(input).unwrap() {
            Verdict::Refused(refusal) => refusal.clone(),
            Verdict::Accepted => panic!("the answer was accepted"),
        }
    }

    pub(crate) fn teleport(&mut self, target: &str) -> Result<(), Abort> {
        self.last = self.sandbox.teleport(self.last.state.clone(), target)?;
        Ok(())
    }

    pub(crate) fn node(&self) -> &str {
        self.last.state.node_id()
    }

    #[track_caller]
    pub(crate) fn task(&self) -> &Task {
        match &self.last.next {
            Next::Task(task) => task,
            other => panic!("no task, but {other:?}"),
        }
    }

    #[track_caller]
    pub(crate) fn directive(&self) -> &str {
        &self.task().directive
    }

    #[track_caller]
    pub(crate) fn blocked(&self) -> &str {
        match &self.last.next {
            Next::Blocked(failure) => &failure.message,
            other => panic!("not blocked, but {other:?}"),
        }
    }

    pub(crate) fn is_completed(&self) -> bool {
        self.last.next == Next::Completed
    }

    pub(crate) fn variables(&self) -> Value {
        self.last.state.variables().into()
    }
}

/// Renders a template as a directive, over flat initial data.
pub(crate) fn render(template: &str, data: Value) -> String {
    flow([say("show", template)]).initial(data).start().directive().to_owned()
}

#[track_caller]
pub(crate) fn assert_mentions(text: &str, part: &str) {
    assert!(text.contains(part), "{text:?} does not mention {part:?}");
}
