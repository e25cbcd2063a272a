//! Conditions: comparisons of variables and literals, joined by `and`, `or` and `not`.

use std::borrow::Cow;

use serde_json::{Map, Value};

use crate::fault::Located;
use crate::json;
use crate::limits::{Budget, Limit};
use crate::number::Numeric;
use crate::path::Path;
use crate::scope::Scope;

#[derive(Debug)]
pub(crate) enum Condition {
    Compare(Comparison, Box<[Operand; 2]>),
    Exists(Operand),
    All(Vec<Condition>),
    Any(Vec<Condition>),
    Not(Box<Condition>),
    /// Stands in for a condition that the validator refuses. It never holds.
    Invalid,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Comparison {
    Eq,
    Neq,
    Gt,
    Gte,
    Lt,
    Lte,
    Contains,
}

#[derive(Debug)]
pub(crate) enum Operand {
    Literal(Value),
    Path(Located<Path>),
}

impl Condition {
    /// Every path that the condition may read.
    pub(crate) fn paths(&self) -> Vec<&Located<Path>> {
        match self {
            Self::Compare(_, operands) => operands.iter().filter_map(Operand::path).collect(),
            Self::Exists(operand) => operand.path().into_iter().collect(),
            Self::All(parts) | Self::Any(parts) => parts.iter().flat_map(Self::paths).collect(),
            Self::Not(inner) => inner.paths(),
            Self::Invalid => Vec::new(),
        }
    }

    /// Each path that is tested for being equal to a literal, with that literal.
    pub(crate) fn equations(&self) -> Vec<(&Located<Path>, &Value)> {
        match self {
            Self::Compare(Comparison::Eq | Comparison::Neq, operands) => match &**operands {
                [Operand::Path(path), Operand::Literal(literal)]
                | [Operand::Literal(literal), Operand::Path(path)] => vec![(path, literal)],
                _ => Vec::new(),
            },
            Self::All(parts) | Self::Any(parts) => parts.iter().flat_map(Self::equations).collect(),
            Self::Not(inner) => inner.equations(),
            Self::Compare(..) | Self::Exists(_) | Self::Invalid => Vec::new(),
        }
    }
}

impl Operand {
    fn path(&self) -> Option<&Located<Path>> {
        match self {
            Self::Path(path) => Some(path),
            Self::Literal(_) => None,
        }
    }
}

/// Evaluates conditions, and remembers the values that they read.
pub(crate) struct Evaluator<'a, 'b> {
    scope: Scope<'a>,
    budget: &'b mut Budget,
    read: Vec<(&'a str, Cow<'a, Value>)>,
    needs_proof: bool,
}

impl<'a, 'b> Evaluator<'a, 'b> {
    pub(crate) fn new(scope: Scope<'a>, budget: &'b mut Budget) -> Self {
        Self { scope: scope.deciding(), budget, read: Vec::new(), needs_proof: false }
    }

    /// For a gate, where a comparison with a value that is not there yet is neither true nor false.
    pub(crate) fn needing_proof(self) -> Self {
        Self { needs_proof: true, ..self }
    }

    pub(crate) fn holds(&mut self, condition: &'a Condition) -> Result<bool, Limit> {
        Ok(self.truth(condition)? == Some(true))
    }

    /// `None` if there is nothing to go by.
    fn truth(&mut self, condition: &'a Condition) -> Result<Option<bool>, Limit> {
        self.budget.operate(0)?;
        Ok(match condition {
            Condition::Compare(comparison, operands) => {
                let [left, right] = &**operands;
                let (left, right) = (self.value(left)?, self.value(right)?);
                let (left, right) = (left.as_deref(), right.as_deref());
                (!self.needs_proof || comparison.has_grounds(operands, left, right))
                    .then(|| comparison.holds(left, right))
            }
            Condition::Exists(operand) => Some(self.value(operand)?.is_some_and(|v| !v.is_null())),
            Condition::All(parts) => self.any_is(false, parts)?.map(|found| !found),
            Condition::Any(parts) => self.any_is(true, parts)?,
            Condition::Not(inner) => self.truth(inner)?.map(|truth| !truth),
            Condition::Invalid => Some(false),
        })
    }

    /// Each path that was read and had a value, with that value.
    pub(crate) fn into_values_read(self) -> Map<String, Value> {
        self.read.into_iter().map(|(path, value)| (path.to_owned(), value.into_owned())).collect()
    }

    fn any_is(&mut self, wanted: bool, parts: &'a [Condition]) -> Result<Option<bool>, Limit> {
        let mut otherwise = Some(false);
        for part in parts {
            match self.truth(part)? {
                Some(truth) if truth == wanted => return Ok(Some(true)),
                Some(_) => {}
                None => otherwise = None,
            }
        }
        Ok(otherwise)
    }

    fn value(&mut self, operand: &'a Operand) -> Result<Option<Cow<'a, Value>>, Limit> {
        let value = match operand {
            Operand::Literal(value) => Some(Cow::Borrowed(value)),
            Operand::Path(path) => {
                self.budget.operate(path.as_str().len())?;
                let value = path.resolve(&self.scope).ok();
                self.read.extend(value.clone().map(|value| (path.as_str(), value)));
                value
            }
        };
        self.budget.operate(value.as_deref().map_or(0, json::size))?;
        Ok(value)
    }
}

impl Comparison {
    /// Whether both sides have a value that this can judge. Null is one only if it is asked for.
    fn has_grounds(
        self,
        operands: &[Operand; 2],
        left: Option<&Value>,
        right: Option<&Value>,
    ) -> bool {
        let Some((left, right)) = left.zip(right) else { return false };
        let asks_for_null =
            || operands.iter().any(|it| matches!(it, Operand::Literal(Value::Null)));
        match self {
            Self::Eq | Self::Neq => !(left.is_null() || right.is_null()) || asks_for_null(),
            Self::Contains => {
                (left.is_string() || left.is_array()) && (!right.is_null() || asks_for_null())
            }
            Self::Gt | Self::Gte | Self::Lt | Self::Lte => {
                json::is_numeric(left) && json::is_numeric(right)
            }
        }
    }

    /// `None` is an absent value, which differs from null.
    fn holds(self, left: Option<&Value>, right: Option<&Value>) -> bool {
        let number = |side: Option<&Value>| side.map_or(Numeric::NAN, json::to_number);
        match self {
            Self::Eq => strictly_equal(left, right),
            Self::Neq => !strictly_equal(left, right),
            Self::Gt => number(left) > number(right),
            Self::Gte => number(left) >= number(right),
            Self::Lt => number(left) < number(right),
            Self::Lte => number(left) <= number(right),
            Self::Contains => match (left, right) {
                (Some(Value::String(text)), Some(Value::String(part))) => text.contains(part),
                (Some(Value::Array(items)), _) => {
                    items.iter().any(|item| strictly_equal(Some(item), right))
                }
                _ => false,
            },
        }
    }
}

/// JavaScript's `===`: an array or an object equals only itself.
fn strictly_equal(left: Option<&Value>, right: Option<&Value>) -> bool {
    match (left, right) {
        (Some(a @ (Value::Array(_) | Value::Object(_))), Some(b)) => std::ptr::eq(a, b),
        (Some(a), Some(b)) => json::equal(a, b),
        (a, b) => a.is_none() && b.is_none(),
    }
}
