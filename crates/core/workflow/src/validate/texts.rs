//! Rules for templates, conditions and expressions, checked on the trees that a run uses.

use super::{
    fields::Fields,
    names::{Names, Read, undeclared_global},
};
use crate::{
    definition::{List, Node, REPLY, Workflow},
    expression::Expression,
    fault::{Located, Place, Report, Severity},
    flow::texts,
    limits::MAX_SYNTAX_DEPTH,
    schema::{AnswerSchema, Covers},
    template::{Flaw, FlawKind, THIS, Template},
};

/// How closely a template is checked.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Scrutiny {
    /// A directive, a completion condition or a message.
    Full,
    /// A default, which may hold an open `{{` as prose.
    Default,
    /// Any other text, whose faults are warnings.
    Advisory,
}

struct Checker<'a, 'r> {
    workflow: &'a Workflow,
    names: Names<'a>,
    fields: Fields<'a>,
    report: &'r mut Report,
}

pub(super) fn check(workflow: &Workflow, report: &mut Report) {
    let (names, fields) = (Names::of(workflow), Fields::of(workflow));
    let mut checker = Checker { workflow, names, fields, report };
    for node in &workflow.graph.nodes {
        checker.node(node);
    }
    for (_, global) in workflow.registry.iter() {
        if let Some(template) = global.default.as_ref().and_then(|d| d.template.as_ref()) {
            checker.template(template, &global.place.at("default"), Scrutiny::Default);
        }
    }
    if let Some(outline) = &workflow.outline {
        for text in outline.texts() {
            checker.template(text, &text.place, Scrutiny::Advisory);
        }
    }
}

impl<'a> Checker<'a, '_> {
    fn node(&mut self, node: &'a Node) {
        let (main, other) = texts(node);
        for text in main.into_iter().chain(node.gate().and_then(|gate| gate.message.as_ref())) {
            self.template(text, &text.place, Scrutiny::Full);
        }
        for text in other.into_iter().chain(node.outline.texts()) {
            self.template(text, &text.place, Scrutiny::Advisory);
        }
        // Cases and expressions also see the fields of the node's own answer.
        let is_answered = |name: &str| match node.hold() {
            Some(_) => name == REPLY,
            None => node.schema().is_some_and(|s| s.has_own_field(name)),
        };
        let checks = node.hold().into_iter().flat_map(|hold| hold.conditions());
        let cases = node.cases().iter().map(|case| &case.when).chain(checks).map(|it| (it, true));
        let gate = node.gate().and_then(|gate| gate.when.as_ref()).map(|when| (when, false));
        for (condition, sees_answer) in cases.chain(gate) {
            let answering = Some(node).filter(|_| sees_answer);
            for path in condition.paths() {
                let names = path.index_names().chain([path.root()]);
                for name in names.filter(|name| !(sees_answer && is_answered(name))) {
                    let read = Read { name, place: &path.place, bytes: None };
                    self.names.check(read, Severity::Error, self.report);
                }
                let at = Read { name: path.root(), place: &path.place, bytes: None };
                self.fields.check_path(path, answering, &at, Severity::Error, self.report);
            }
            for (path, literal) in condition.equations() {
                self.fields.check_literal(path, answering, literal, self.report);
            }
        }
        if let Some(List { items, .. }) = node.parallel().and_then(|it| it.list.as_ref()) {
            let read = || Read { name: items.root(), place: &items.place, bytes: None };
            self.names.check(read(), Severity::Error, self.report);
            self.fields.check_path(items, None, &read(), Severity::Error, self.report);
        }
        if let Some(answer) = node.schema() {
            self.coverage(answer);
        }
        for expression in node.expressions() {
            self.expression(expression, is_answered);
            for (path, offset) in expression.reads() {
                let bytes = Some(offset..offset + path.as_str().len());
                let at = Read { name: path.root(), place: &expression.place, bytes };
                self.fields.check_path(path, Some(node), &at, Severity::Error, self.report);
            }
        }
    }

    /// A path that leads nowhere would let every answer through, or none.
    fn coverage(&mut self, answer: &'a AnswerSchema) {
        let Some(Covers { each, by }) = Covers::of(&answer.written) else { return };
        let rule = answer.place.at(Covers::KEYWORD);
        let (name, place) = (each.split('.').next().unwrap_or(each), rule.at("each"));
        let read = || Read { name, place: &place, bytes: None };
        self.names.check(read(), Severity::Error, self.report);
        self.fields.check_covered(each, &read(), self.report);

        let (shape, place) = (answer.shape(&self.workflow.registry), rule.at("by"));
        for name in by {
            let at = Read { name, place: &place, bytes: None };
            Fields::check_covering(name, shape, &at, self.report);
        }
    }

    fn template(&mut self, template: &'a Template, place: &Place, scrutiny: Scrutiny) {
        let severity =
            if scrutiny == Scrutiny::Advisory { Severity::Warning } else { Severity::Error };
        for Flaw { kind, bytes } in template.flaws() {
            if *kind != FlawKind::UnclosedBraces || scrutiny == Scrutiny::Full {
                self.report.add(severity, || {
                    let (code, message, fix) = describe_flaw(*kind);
                    place.fault(code, message, fix).within(bytes.clone())
                });
            }
        }
        for used in template.uses() {
            let root = Some(used.path.root()).filter(|root| !used.in_each && *root != THIS);
            for name in root.into_iter().chain(used.path.index_names()) {
                let read = Read { name, place, bytes: Some(used.bytes.clone()) };
                self.names.check(read, severity, self.report);
            }
            if let Some(name) = root {
                let at = Read { name, place, bytes: Some(used.bytes.clone()) };
                self.fields.check_path(used.path, None, &at, severity, self.report);
            }
        }
    }

    fn expression(
        &mut self,
        expression: &'a Located<Expression>,
        is_answered: impl Fn(&str) -> bool,
    ) {
        let place = &expression.place;
        if let Some(error) = expression.syntax_error() {
            let message = format!("The expression cannot be read: {error}.");
            let fault = place.fault("invalid-expression", message, error.fix());
            self.report.error(fault.within(error.offset..error.offset));
        }
        let registry = &self.workflow.registry;
        for name in expression.targets().filter(|_| registry.is_declared()) {
            if registry.get(name).is_none() {
                self.report.add(Severity::Warning, || undeclared_global(name, place, registry));
            }
        }
        for (path, offset) in expression.reads() {
            for name in path.index_names().chain([path.root()]) {
                if !is_answered(name) && !self.names.is_written(name) {
                    let read =
                        Read { name, place, bytes: Some(offset..offset + path.as_str().len()) };
                    self.names.check(read, Severity::Warning, self.report);
                }
            }
        }
    }
}

/// A flaw's code, message and fix.
pub(crate) fn describe_flaw(flaw: FlawKind) -> (&'static str, String, String) {
    const MALFORMED: &str = "malformed-block";
    match flaw {
        FlawKind::UnclosedBraces => (
            "unclosed-tag",
            "This {{ is never closed.".to_owned(),
            r#"Close it with }}. To print the braces, write "\\{{" in the JSON string."#.to_owned(),
        ),
        FlawKind::UnclosedBlock(keyword) => (
            MALFORMED,
            format!("This #{keyword} block is never closed."),
            format!("End it with {{{{/{keyword}}}}}."),
        ),
        FlawKind::StrayCloser(keyword) => {
            let literal = if matches!(keyword, "eq" | "neq") { " 'text'" } else { "" };
            (
                MALFORMED,
                format!("{{{{/{keyword}}}}} closes no block."),
                format!(
                    "Remove it, or open the block as {{{{#{keyword} a.b{literal}}}}}, with no \
                     brackets or extra spaces."
                ),
            )
        }
        FlawKind::StrayElse => (
            MALFORMED,
            "This {{else}} belongs to no block.".to_owned(),
            "Put at most one inside each #if, #unless, #eq or #neq. #each takes none.".to_owned(),
        ),
        FlawKind::TooDeep => (
            MALFORMED,
            format!("Blocks nest deeper than the limit of {MAX_SYNTAX_DEPTH} levels."),
            "Close the outer blocks sooner.".to_owned(),
        ),
    }
}
