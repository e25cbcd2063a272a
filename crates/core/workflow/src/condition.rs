//! Conditions: comparisons of variables and literals, joined by `and`, `or` and `not`.

use clew_json::{Json, Node, Numeric, js};
use indexmap::IndexMap;

use crate::{
    fault::Located,
    limits::{Budget, Limit},
    path::Path,
    scope::Scope,
};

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
    Literal(Json),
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
    pub(crate) fn equations(&self) -> Vec<(&Located<Path>, Node<'_>)> {
        match self {
            Self::Compare(Comparison::Eq | Comparison::Neq, operands) => match &**operands {
                [Operand::Path(path), Operand::Literal(literal)]
                | [Operand::Literal(literal), Operand::Path(path)] => vec![(path, literal.node())],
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
    read: IndexMap<&'a str, Node<'a>>,
    needs_proof: bool,
}

impl<'a, 'b> Evaluator<'a, 'b> {
    pub(crate) fn new(scope: Scope<'a>, budget: &'b mut Budget) -> Self {
        Self { scope: scope.deciding(), budget, read: IndexMap::new(), needs_proof: false }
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
                (!self.needs_proof || comparison.has_grounds(operands, left, right))
                    .then(|| comparison.holds(operands, left, right))
            }
            Condition::Exists(operand) => Some(self.value(operand)?.is_some_and(|v| !v.is_null())),
            Condition::All(parts) => self.any_is(false, parts)?.map(|found| !found),
            Condition::Any(parts) => self.any_is(true, parts)?,
            Condition::Not(inner) => self.truth(inner)?.map(|truth| !truth),
            Condition::Invalid => Some(false),
        })
    }

    /// Each path that was read and had a value, with that value.
    pub(crate) fn into_values_read(self) -> Json {
        Json::object(self.read)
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

    fn value(&mut self, operand: &'a Operand) -> Result<Option<Node<'a>>, Limit> {
        let value = match operand {
            Operand::Literal(value) => Some(value.node()),
            Operand::Path(path) => {
                self.budget.operate(path.as_str().len())?;
                let value = path.resolve(&self.scope).ok();
                self.read.extend(value.map(|value| (path.as_str(), value)));
                value
            }
        };
        self.budget.operate(value.map_or(0, js::size))?;
        Ok(value)
    }
}

impl Comparison {
    /// Whether both sides have a value that this can judge. Null is one only if it is asked for.
    fn has_grounds(
        self,
        operands: &[Operand; 2],
        left: Option<Node<'_>>,
        right: Option<Node<'_>>,
    ) -> bool {
        let Some((left, right)) = left.zip(right) else { return false };
        let asks_for_null = || {
            operands
                .iter()
                .any(|it| matches!(it, Operand::Literal(value) if value.node().is_null()))
        };
        match self {
            Self::Eq | Self::Neq => !(left.is_null() || right.is_null()) || asks_for_null(),
            Self::Contains => {
                matches!(left, Node::String(_) | Node::Array(_))
                    && (!right.is_null() || asks_for_null())
            }
            Self::Gt | Self::Gte | Self::Lt | Self::Lte => {
                js::is_numeric(left) && js::is_numeric(right)
            }
        }
    }

    /// `None` is an absent value, which differs from null.
    fn holds(
        self,
        operands: &[Operand; 2],
        left: Option<Node<'_>>,
        right: Option<Node<'_>>,
    ) -> bool {
        let number = |side: Option<Node<'_>>| side.map_or(Numeric::NAN, js::to_number);
        let strictly_equal = |left, right| strictly_equal(operands, left, right);
        match self {
            Self::Eq => strictly_equal(left, right),
            Self::Neq => !strictly_equal(left, right),
            Self::Gt => number(left) > number(right),
            Self::Gte => number(left) >= number(right),
            Self::Lt => number(left) < number(right),
            Self::Lte => number(left) <= number(right),
            Self::Contains => match (left, right) {
                (Some(Node::String(text)), Some(Node::String(part))) => text.contains(part),
                (Some(Node::Array(items)), _) => {
                    items.iter().any(|item| strictly_equal(Some(item), right))
                }
                _ => false,
            },
        }
    }
}

/// JavaScript's `===`: an array or an object equals only itself.
fn strictly_equal(
    operands: &[Operand; 2],
    left: Option<Node<'_>>,
    right: Option<Node<'_>>,
) -> bool {
    match (left, right) {
        (Some(a), Some(b)) if a.is_scalar() => js::equal(a, b),
        (Some(a), Some(b)) => {
            // Two variables may share their memory until the run is stored, and are two all the same.
            let [one, other] = operands.each_ref().map(|it| it.path().map(|path| path.root()));
            one == other && a.address() == b.address()
        }
        (a, b) => a.is_none() && b.is_none(),
    }
}
