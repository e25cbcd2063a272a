//! Renders a template against a scope.

use std::sync::Arc;

use clew_json::{Node, js};

use super::{
    Source, THIS, Template,
    parts::{Block, Keyword, Operand, Part},
    print::{Escape, Noted, Output, UNDEFINED},
};
use crate::{
    limits::{Budget, Limit},
    outside::Marks,
    scope::{Scope, is_reserved},
    variables::Datum,
};

/// How deep fragments and playbooks expand inside one another.
const MAX_EXPANSIONS: usize = 10;

/// Supplies the text that references name.
pub(crate) trait Sources {
    fn fetch(&mut self, source: Source, name: &str) -> Inserted<'_>;
}

#[derive(Debug)]
pub(crate) enum Inserted<'a> {
    /// Not fetched yet. Rendering goes on to find what else is needed, and is then repeated.
    Pending,
    Missing,
    /// It is there, and the host cannot read it.
    Unreadable,
    Inert(&'a str),
    Template {
        text: &'a str,
        template: Arc<Template>,
    },
}

pub(crate) struct Renderer<'a, 'r> {
    scope: Scope<'a>,
    out: Output<'r>,
    sources: Option<&'r mut dyn Sources>,
    /// The current item of each enclosing `#each` with its index, the innermost last.
    items: Vec<(usize, Node<'a>)>,
    expansions: usize,
}

impl<'a, 'r> Renderer<'a, 'r> {
    pub(crate) fn new(scope: Scope<'a>, budget: &'r mut Budget) -> Self {
        let (text, escape) = (String::new(), Escape::Nothing);
        let out = Output { text, budget, escape, marks: None, noted: None };
        Self { scope, out, sources: None, items: Vec::new(), expansions: 0 }
    }

    /// Resolves references, which otherwise print as they were written.
    pub(crate) fn with_sources(self, sources: &'r mut dyn Sources) -> Self {
        Self { sources: Some(sources), ..self }
    }

    pub(crate) fn escaping(mut self, escape: Escape) -> Self {
        self.out.escape = escape;
        self
    }

    pub(crate) fn marking(mut self, marks: &'r Marks) -> Self {
        self.out.marks = Some(marks).filter(|marks| !marks.is_empty());
        self
    }

    pub(crate) fn noting(mut self) -> Self {
        self.out.noted = Some(Noted::default());
        self
    }

    pub(crate) fn into_noted(self) -> Noted {
        self.out.noted.unwrap_or_default()
    }

    pub(crate) fn render(&mut self, template: &Template) -> Result<String, Limit> {
        self.parts(&template.parts)?;
        Ok(std::mem::take(&mut self.out.text))
    }

    /// Renders a text of the author's, which was parsed only if it has tags.
    pub(crate) fn render_authored(&mut self, text: &Datum) -> Result<String, Limit> {
        match &text.template {
            Some(template) => self.parts(&template.parts)?,
            None => self.out.value(text.node(), 0)?,
        }
        Ok(std::mem::take(&mut self.out.text))
    }

    fn parts(&mut self, parts: &[Part]) -> Result<(), Limit> {
        parts.iter().try_for_each(|part| match part {
            Part::Text(text) => self.out.literal(text),
            Part::Value(operand) => self.value(operand),
            Part::Variables => self.out.object(self.scope.variables(), 0),
            Part::Block(block) => self.block(block),
            Part::Reference(source, name) => self.reference(*source, name),
        })
    }

    fn value(&mut self, operand: &Operand) -> Result<(), Limit> {
        match operand {
            Operand::Index if self.items.is_empty() => return self.out.literal("{{@index}}"),
            Operand::Path { path, .. }
                if path.is_bare()
                    && self.expansions < MAX_EXPANSIONS
                    && self.item_field(path.root()).is_none() =>
            {
                if let Some(fragment) = self.scope.fragment(path.root()) {
                    return self.expand(fragment);
                }
            }
            _ => {}
        }
        // An item's field hides a variable from a bare tag, but not from a longer path.
        let prefers_context = matches!(operand, Operand::Path { path, .. }
            if !path.is_bare() && path.root() != THIS);
        let value = self.evaluate(operand, prefers_context)?;
        if let (None, Some(noted), Operand::Path { path, .. }) =
            (value, &mut self.out.noted, operand)
        {
            noted.missing.get_or_insert_with(|| path.to_string());
        }
        self.out.value(value.unwrap_or_default(), 0)
    }

    /// Renders a fragment or a playbook, which sees the context but no enclosing `#each`.
    fn expand(&mut self, template: &Template) -> Result<(), Limit> {
        self.out.budget.operate(0)?;
        let items = std::mem::take(&mut self.items);
        self.expansions += 1;
        self.parts(&template.parts)?;
        self.expansions -= 1;
        self.items = items;
        Ok(())
    }

    fn evaluate(
        &mut self,
        operand: &Operand,
        prefers_context: bool,
    ) -> Result<Option<Node<'a>>, Limit> {
        Ok(match operand {
            Operand::Index => self.items.last().map(|(index, _)| (*index).into()),
            Operand::Path { path, .. } => {
                self.out.budget.operate(path.as_str().len() * (1 + self.items.len()))?;
                let field = || self.item_field(path.root());
                let variable = || self.scope.get(path.root());
                let root = if prefers_context {
                    variable().or_else(field)
                } else {
                    field().or_else(variable)
                };
                path.resolve_from(root, &self.scope).ok()
            }
        })
    }

    fn item_field(&self, name: &str) -> Option<Node<'a>> {
        let (_, innermost) = self.items.last()?;
        match name {
            THIS => Some(*innermost),
            _ if is_reserved(name, self.scope.registry) => None,
            _ => self.items.iter().rev().find_map(|(_, item)| item.get(name)),
        }
    }

    fn block(&mut self, block: &Block) -> Result<(), Limit> {
        // A block makes no difference between absent and null.
        let value = self.evaluate(&block.opening.operand, false)?.unwrap_or_default();
        let holds = match block.opening.keyword {
            Keyword::Each => return self.each(value, &block.body),
            Keyword::If => is_truthy(value),
            Keyword::Unless => !is_truthy(value),
            keyword @ (Keyword::Eq | Keyword::Neq) => {
                self.out.budget.operate(js::size(value))?;
                (js::to_text(value) == block.opening.literal) == (keyword == Keyword::Eq)
            }
        };
        self.out.budget.operate(0)?;
        self.parts(if holds { &block.body } else { &block.otherwise })
    }

    fn each(&mut self, value: Node<'a>, body: &[Part]) -> Result<(), Limit> {
        self.out.budget.operate(0)?;
        for item in value.items().enumerate() {
            self.out.budget.operate(0)?;
            self.items.push(item);
            self.parts(body)?;
            self.items.pop();
        }
        Ok(())
    }

    fn reference(&mut self, source: Source, name: &[Part]) -> Result<(), Limit> {
        self.out.budget.operate(0)?;
        let start = self.out.text.len();
        self.parts(name)?;
        let name = self.out.text.split_off(start);
        let Some(sources) = self.sources.as_mut().filter(|_| source.is_valid_name(&name)) else {
            return self.out.literal(&format!("{}{name}}}}}", source.opener()));
        };
        match (sources.fetch(source, &name), source) {
            (Inserted::Pending, _) => Ok(()),
            (Inserted::Missing, Source::Note) => {
                self.out.literal(&format!("[NOTE NOT FOUND: {name}]"))
            }
            (Inserted::Missing, Source::Playbook) => {
                self.out.literal(&format!("[PLAYBOOK NOT AVAILABLE: {name}]"))
            }
            (Inserted::Unreadable, Source::Note) => {
                self.out.literal(&format!("[NOTE ERROR: {name}]"))
            }
            (Inserted::Unreadable, Source::Playbook) => {
                self.out.literal(&format!("[PLAYBOOK ERROR: {name}]"))
            }
            (Inserted::Template { template, .. }, _) if self.expansions < MAX_EXPANSIONS => {
                self.expand(&template)
            }
            (Inserted::Inert(text) | Inserted::Template { text, .. }, _) => self.out.inserted(text),
        }
    }
}

/// Whether rendered text has the mark of a variable, note or playbook that was not there.
pub fn has_gaps(text: &str) -> bool {
    let marks = [
        UNDEFINED,
        "[NOTE NOT FOUND: ",
        "[NOTE ERROR: ",
        "[PLAYBOOK NOT AVAILABLE: ",
        "[PLAYBOOK ERROR: ",
    ];
    marks.iter().any(|mark| text.contains(mark))
}

fn is_truthy(value: Node<'_>) -> bool {
    match value {
        Node::Null => false,
        Node::Bool(flag) => flag,
        Node::Number(number) => number.as_f64() != 0.0,
        Node::String(text) => !matches!(text, "" | "no" | "false"),
        Node::Array(items) => !items.is_empty(),
        Node::Object(fields) => !fields.is_empty(),
    }
}
