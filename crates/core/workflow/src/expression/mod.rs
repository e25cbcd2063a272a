//! Expressions: arithmetic and assignment.
//!
//! An expression compiles to postfix instructions, so evaluating one never recurses.

mod code;
mod parse;

use std::sync::Arc;

use clew_json::{Json, Node, Numeric, js};
use serde_json::Value;

pub(crate) use parse::SyntaxError;

use self::code::{Instruction, Operator};
use crate::{
    definition::Registry,
    limits::{Budget, Limit},
    path::{Miss, Path},
    scope::Scope,
    variables::{Bindings, Datum},
};

/// Names that mean something to JavaScript objects, and that the language therefore refuses.
const RESERVED_NAMES: [&str; 3] = ["__proto__", "prototype", "constructor"];

#[derive(Debug)]
pub(crate) struct Expression {
    source: String,
    program: Result<Vec<Instruction>, SyntaxError>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum EvalError {
    #[error(transparent)]
    Syntax(#[from] SyntaxError),
    #[error("`{0}` {1}")]
    Unreadable(String, Miss),
    #[error("`{0}` is {1}, and only numbers, strings and booleans can be read")]
    NotScalar(String, &'static str),
    #[error("arithmetic needs numbers, and got {0}")]
    NotANumber(&'static str),
    #[error("division by zero")]
    DivisionByZero,
    #[error("the result is too large for a number")]
    Overflow,
    #[error("a fraction cannot be worked out exactly with an integer this large")]
    Inexact,
    #[error("`{0}` is a reserved name")]
    Reserved(&'static str),
    #[error("`{0}` is not declared in variableRegistry")]
    Undeclared(String),
    #[error("{0}")]
    BreaksSchema(String),
    #[error(transparent)]
    Limit(#[from] Limit),
}

impl Expression {
    /// A syntax error is kept, for the validator to report and for a run to fail on.
    pub(crate) fn parse(source: &str) -> Self {
        Self { source: source.to_owned(), program: parse::parse(source) }
    }

    pub(crate) fn source(&self) -> &str {
        &self.source
    }

    pub(crate) fn syntax_error(&self) -> Option<&SyntaxError> {
        self.program.as_ref().err()
    }

    /// The names that the expression assigns.
    pub(crate) fn targets(&self) -> impl Iterator<Item = &str> {
        self.program.iter().flatten().filter_map(|instruction| match instruction {
            Instruction::Assign(name) => Some(&**name),
            _ => None,
        })
    }

    /// The paths that the expression reads, each with its byte offset.
    pub(crate) fn reads(&self) -> impl Iterator<Item = (&Path, usize)> {
        self.program.iter().flatten().filter_map(|instruction| match instruction {
            Instruction::Read { path, offset } => Some((path, *offset)),
            _ => None,
        })
    }

    pub(crate) fn literals(&self) -> impl Iterator<Item = &Datum> {
        self.program.iter().flatten().filter_map(|instruction| match instruction {
            Instruction::Push(datum) => Some(&**datum),
            _ => None,
        })
    }

    /// Adds the expression's assignments to `assigned`, whose earlier ones it sees.
    pub(crate) fn evaluate(
        &self,
        scope: Scope<'_>,
        assigned: &mut Bindings,
        budget: &mut Budget,
    ) -> Result<(), EvalError> {
        let scope = scope.deciding();
        let mut stack: Vec<Arc<Datum>> = Vec::new();
        for instruction in self.program.as_ref().map_err(SyntaxError::clone)? {
            let mut pop = || stack.pop().unwrap_or_else(|| Datum::inert(Node::Null));
            let result = match instruction {
                Instruction::Push(literal) => Arc::clone(literal),
                Instruction::Read { path, .. } => {
                    budget.operate(path.as_str().len())?;
                    Datum::inert(read(path, &Scope { assigned: Some(assigned), ..scope })?)
                }
                Instruction::Apply(operator) => {
                    let (right, left) = (pop(), pop());
                    Datum::inert(operator.apply(left.node(), right.node())?)
                }
                Instruction::Assign(name) => {
                    let datum = pop();
                    check_assignment(name, datum.node(), scope.registry, budget)?;
                    assigned.insert(Arc::clone(name), Arc::clone(&datum));
                    datum
                }
            };
            budget.operate(result.size)?;
            stack.push(result);
        }
        Ok(())
    }
}

fn read(path: &Path, scope: &Scope<'_>) -> Result<Json, EvalError> {
    path.as_str().split(['.', '[', ']']).try_for_each(refuse_reserved)?;
    let value =
        path.resolve(scope).map_err(|miss| EvalError::Unreadable(path.to_string(), miss))?;
    match value {
        Node::Bool(_) | Node::Number(_) | Node::String(_) => Ok(value.into()),
        _ => Err(EvalError::NotScalar(path.to_string(), js::kind(value))),
    }
}

fn check_assignment(
    name: &str,
    value: Node<'_>,
    registry: &Registry,
    budget: &mut Budget,
) -> Result<(), EvalError> {
    refuse_reserved(name)?;
    if !registry.guards_assignments() {
        return Ok(());
    }
    let global = registry.get(name).ok_or_else(|| EvalError::Undeclared(name.to_owned()))?;
    budget.charge(global.schema().map_or(0, |schema| schema.cost(value).unwrap_or(usize::MAX)))?;
    match global.errors(name, value).first() {
        Some(error) => Err(EvalError::BreaksSchema(error.trim_end_matches('.').to_owned())),
        None => Ok(()),
    }
}

fn refuse_reserved(name: &str) -> Result<(), EvalError> {
    RESERVED_NAMES
        .into_iter()
        .find(|reserved| *reserved == name)
        .map(EvalError::Reserved)
        .map_or(Ok(()), Err)
}

impl Operator {
    fn apply(self, left: Node<'_>, right: Node<'_>) -> Result<Value, EvalError> {
        let number = |side: Node<'_>| {
            side.as_number().map(Numeric::of).ok_or(EvalError::NotANumber(js::kind(side)))
        };
        let result = match (self, number(left)?, number(right)?) {
            (Self::Divide, _, Numeric::Integer(0)) => return Err(EvalError::DivisionByZero),
            (_, Numeric::Integer(a), Numeric::Integer(b))
                if !matches!(self, Self::Divide) || a % b == 0 =>
            {
                self.on_integers(a, b).map(Numeric::Integer)
            }
            (_, a, b) => {
                let doubles = a.to_double().zip(b.to_double()).ok_or(EvalError::Inexact)?;
                Some(Numeric::of_double(self.on_doubles(doubles)))
            }
        };
        result.and_then(Numeric::to_value).ok_or(EvalError::Overflow)
    }

    fn on_integers(self, a: i128, b: i128) -> Option<i128> {
        match self {
            Self::Add => a.checked_add(b),
            Self::Subtract => a.checked_sub(b),
            Self::Multiply => a.checked_mul(b),
            Self::Divide => a.checked_div(b),
        }
    }

    fn on_doubles(self, (a, b): (f64, f64)) -> f64 {
        match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide => a / b,
        }
    }
}
