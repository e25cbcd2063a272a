//! Finding the value that a path names.

use clew_json::{Node, js};

use crate::{
    path::{Dialect, Miss, Path, Step, parse_index},
    scope::Scope,
};

impl Path {
    pub(crate) fn resolve<'a>(&self, scope: &Scope<'a>) -> Result<Node<'a>, Miss> {
        self.resolve_from(scope.get(&self.root), scope)
    }

    /// Follows the steps from a root that the caller has looked up.
    pub(crate) fn resolve_from<'a>(
        &self,
        root: Option<Node<'a>>,
        scope: &Scope<'_>,
    ) -> Result<Node<'a>, Miss> {
        let root = root.ok_or(Miss::Absent)?;
        self.steps.iter().try_fold(root, |value, step| self.descend(value, step, scope))
    }

    pub(crate) fn index_from(&self, value: Node<'_>) -> Option<usize> {
        match value {
            Node::String(digits) if self.dialect != Dialect::Expression => parse_index(digits),
            _ => js::as_index(value),
        }
    }

    pub(crate) fn descend<'a>(
        &self,
        value: Node<'a>,
        step: &Step,
        scope: &Scope<'_>,
    ) -> Result<Node<'a>, Miss> {
        match (value, step) {
            (Node::Array(items), Step::Field(name)) if &**name == "length" => {
                Ok(items.len().into())
            }
            (Node::String(text), Step::Field(name))
                if &**name == "length" && self.dialect == Dialect::Condition =>
            {
                Ok(text.encode_utf16().count().into())
            }
            (Node::Object(fields), Step::Field(name)) => fields.get(name).ok_or(Miss::Absent),
            (Node::Array(items), Step::Field(name)) => {
                parse_index(name).and_then(|index| items.get(index)).ok_or(Miss::Absent)
            }
            (Node::Array(items), Step::Index(index)) => items.get(*index).ok_or(Miss::BadIndex),
            (Node::Array(items), Step::IndexFrom(name)) => scope
                .get(name)
                .and_then(|index| self.index_from(index))
                .and_then(|index| items.get(index))
                .ok_or(Miss::BadIndex),
            (_, Step::Field(_)) => Err(Miss::Absent),
            (_, Step::Index(_) | Step::IndexFrom(_)) => Err(Miss::NotAnArray),
        }
    }
}
