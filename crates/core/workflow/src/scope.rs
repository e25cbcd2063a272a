//! What a name means at one point of a run.

use std::{cell::RefCell, collections::BTreeSet, sync::Arc};

use clew_json::{Json, Node};

use crate::{
    definition::Registry,
    template::Template,
    variables::{Bindings, Variables},
};

/// The names that the server fills in.
pub(crate) const SYSTEM_NAMES: [&str; 4] = ["executionId", "workflowId", "userId", "runUrl"];

/// The system names that the older format lacks, and whose workflows may use as their own.
const NEWER_SYSTEM_NAMES: [&str; 2] = ["userId", "runUrl"];

/// Whether `name` is a system name that hides any variable or field of that name.
pub(crate) fn is_reserved(name: &str, registry: &Registry) -> bool {
    SYSTEM_NAMES.contains(&name) && (registry.is_current || !NEWER_SYSTEM_NAMES.contains(&name))
}

/// The name of the request, in words, that a run was started with.
pub(crate) const TASK: &str = "task";

#[derive(Debug, Clone, Copy)]
pub(crate) struct System<'a> {
    pub(crate) execution_id: &'a str,
    pub(crate) workflow_id: &'a str,
    pub(crate) user_id: &'a str,
    pub(crate) run_url: &'a str,
}

impl<'a> System<'a> {
    fn get(&self, name: &str) -> Option<&'a str> {
        let values = [self.execution_id, self.workflow_id, self.user_id, self.run_url];
        SYSTEM_NAMES.into_iter().zip(values).find_map(|(key, value)| (key == name).then_some(value))
    }
}

/// The names that a gate has looked up, whether or not they had a value.
pub(crate) type Witness = RefCell<BTreeSet<Arc<str>>>;

/// Who is reading. Only a text sees what is [left over](crate::variables::LeftOver).
#[derive(Debug, Clone, Copy)]
pub(crate) enum Reader<'a> {
    Text,
    Decision,
    Gate(&'a Witness),
}

/// The layers that a name is looked up in, the strongest first.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub(crate) system: System<'a>,
    /// What the current node's expressions have assigned so far.
    pub(crate) assigned: Option<&'a Bindings>,
    /// The fields of the answer that is being routed.
    pub(crate) answer: Option<Node<'a>>,
    pub(crate) context: &'a Variables,
    pub(crate) registry: &'a Registry,
    pub(crate) reader: Reader<'a>,
}

impl<'a> Scope<'a> {
    pub(crate) fn deciding(self) -> Self {
        Self { reader: Reader::Decision, ..self }
    }

    /// Every variable of the run, in order of first arrival.
    pub(crate) fn variables(self) -> impl Iterator<Item = (&'a str, Node<'a>)> + Clone {
        self.context.iter().filter_map(move |(name, _)| Some((name, self.stored(name)?)))
    }

    fn stored(&self, name: &str) -> Option<Node<'a>> {
        let hidden = self.assigned.and_then(|assigned| assigned.get(name));
        let datum = hidden.or_else(|| self.context.datum(name));
        if let Reader::Gate(witness) = self.reader
            && !witness.borrow().contains(name)
        {
            witness.borrow_mut().insert(name.into());
        }
        match self.reader {
            Reader::Text => datum.map(|datum| datum.node()),
            Reader::Decision | Reader::Gate(_) => datum?.latest().map(Json::node),
        }
    }

    pub(crate) fn get(&self, name: &str) -> Option<Node<'a>> {
        let system = || self.system.get(name).map(Node::String);
        if is_reserved(name, self.registry) {
            return system();
        }
        let assigned = self.assigned.and_then(|assigned| assigned.get(name));
        assigned
            .map(|datum| datum.node())
            .or_else(|| self.answer?.get(name))
            .or_else(|| self.stored(name))
            .or_else(|| system().filter(|_| self.registry.get(name).is_none()))
    }

    /// The template to render for `name`, if it is a fragment that holds its author's text.
    pub(crate) fn fragment(&self, name: &str) -> Option<&'a Template> {
        let datum = self.stored(name).and_then(Node::as_str).and(self.context.datum(name))?;
        let template = datum.template.as_ref().or_else(|| {
            let default = self.registry.get(name)?.default.as_ref()?;
            default.template.as_ref().filter(|_| default.value == datum.value)
        })?;
        (self.registry.is_fragment(name) && !is_reserved(name, self.registry)).then_some(template)
    }
}
