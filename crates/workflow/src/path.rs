//! Variable paths. Each sub-language spells them its own way, and all share one resolver.

use std::borrow::Cow;
use std::fmt;

use serde_json::{Map, Value};

use crate::json;
use crate::scope::Scope;
use crate::text::{Scanner, is_digits, is_key_char, is_word_char};

/// An assignment pads an array with nulls, but by no more than this.
const MAX_PADDING: usize = 1_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dialect {
    Template,
    /// Takes any characters between dots, and gives strings a `length`.
    Condition,
    /// Has no `-` in a root, and takes no digit string as an index.
    Expression,
    Mapping,
}

#[derive(Debug, Clone)]
pub(crate) struct Path {
    source: Box<str>,
    root: Box<str>,
    steps: Vec<Step>,
    dialect: Dialect,
}

#[derive(Debug, Clone)]
enum Step {
    Field(Box<str>),
    Index(usize),
    /// `[name]`: the index is the value of a top-level variable.
    IndexFrom(Box<str>),
}

/// Why a path leads nowhere.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Miss {
    #[error("has no value")]
    Absent,
    #[error("indexes something that is not an array")]
    NotAnArray,
    #[error("has an index that is not a whole number within the array")]
    BadIndex,
}

impl Path {
    /// Reads `root.field[0][name]` as far as it goes.
    pub(crate) fn scan(scanner: &mut Scanner<'_>, dialect: Dialect) -> Option<Self> {
        let start = *scanner;
        let root_char = if dialect == Dialect::Expression { is_word_char } else { is_key_char };
        let root = scanner.name(root_char)?.into();
        let field = |s: &mut Scanner<'_>| {
            s.expect(".")?;
            Some(Step::Field(s.name(is_word_char)?.into()))
        };
        let steps =
            std::iter::from_fn(|| scanner.attempt(field).or_else(|| scanner.attempt(scan_index)))
                .collect();
        Some(Self { source: scanner.since(start).into(), root, steps, dialect })
    }

    /// Splits a path on its dots. A part whose brackets are not indexes is an ordinary name.
    pub(crate) fn split(source: &str, dialect: Dialect) -> Self {
        let mut parts = source.split('.').map(|part| {
            let mut scanner = Scanner::new(part);
            let name = scanner.take_while(|c| c != '[');
            let indexes: Vec<_> = std::iter::from_fn(|| scanner.attempt(scan_index)).collect();
            if scanner.rest().is_empty() { (name, indexes) } else { (part, Vec::new()) }
        });
        let (root, mut steps) = parts.next().unwrap_or_default();
        for (name, indexes) in parts {
            steps.push(Step::Field(name.into()));
            steps.extend(indexes);
        }
        Self { source: source.into(), root: root.into(), steps, dialect }
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.source
    }

    pub(crate) fn root(&self) -> &str {
        &self.root
    }

    /// The steps that follow the root: each a field's name, or `None` for an index.
    pub(crate) fn fields(&self) -> impl Iterator<Item = Option<&str>> {
        self.steps.iter().map(|step| match step {
            Step::Field(name) => Some(&**name),
            Step::Index(_) | Step::IndexFrom(_) => None,
        })
    }

    /// How many steps follow the root.
    pub(crate) fn depth(&self) -> usize {
        self.steps.len()
    }

    pub(crate) fn is_bare(&self) -> bool {
        self.steps.is_empty()
    }

    pub(crate) fn has_brackets(&self) -> bool {
        self.steps.iter().any(|step| !matches!(step, Step::Field(_)))
    }

    /// The variables that the path uses as indexes.
    pub(crate) fn index_names(&self) -> impl Iterator<Item = &str> {
        self.steps.iter().filter_map(|step| match step {
            Step::IndexFrom(name) => Some(&**name),
            _ => None,
        })
    }

    pub(crate) fn resolve<'a>(&self, scope: &Scope<'a>) -> Result<Cow<'a, Value>, Miss> {
        self.resolve_from(scope.get(&self.root), scope)
    }

    /// Follows the steps from a root that the caller has looked up.
    pub(crate) fn resolve_from<'a>(
        &self,
        root: Option<Cow<'a, Value>>,
        scope: &Scope<'_>,
    ) -> Result<Cow<'a, Value>, Miss> {
        self.steps.iter().try_fold(root.ok_or(Miss::Absent)?, |value, step| match value {
            Cow::Borrowed(value) => self.descend(value, step, scope),
            Cow::Owned(value) => Ok(Cow::Owned(self.descend(&value, step, scope)?.into_owned())),
        })
    }

    fn descend<'a>(
        &self,
        value: &'a Value,
        step: &Step,
        scope: &Scope<'_>,
    ) -> Result<Cow<'a, Value>, Miss> {
        let found = match (value, step) {
            (Value::Array(items), Step::Field(name)) if &**name == "length" => {
                return Ok(Cow::Owned(items.len().into()));
            }
            (Value::String(text), Step::Field(name))
                if &**name == "length" && self.dialect == Dialect::Condition =>
            {
                return Ok(Cow::Owned(text.encode_utf16().count().into()));
            }
            (Value::Object(fields), Step::Field(name)) => fields.get(&**name).ok_or(Miss::Absent),
            (Value::Array(items), Step::Field(name)) => {
                parse_index(name).and_then(|index| items.get(index)).ok_or(Miss::Absent)
            }
            (Value::Array(items), Step::Index(index)) => items.get(*index).ok_or(Miss::BadIndex),
            (Value::Array(items), Step::IndexFrom(name)) => scope
                .get(name)
                .and_then(|index| self.index_from(&index))
                .and_then(|index| items.get(index))
                .ok_or(Miss::BadIndex),
            (_, Step::Field(_)) => Err(Miss::Absent),
            (_, Step::Index(_) | Step::IndexFrom(_)) => Err(Miss::NotAnArray),
        };
        found.map(Cow::Borrowed)
    }

    fn index_from(&self, value: &Value) -> Option<usize> {
        match value {
            Value::String(digits) if self.dialect != Dialect::Expression => parse_index(digits),
            _ => json::as_index(value),
        }
    }

    /// Puts `new` at this path within `root` and returns the changed root. Missing objects on the
    /// way are created, and `None` removes what is there.
    pub(crate) fn assign(
        &self,
        root: Option<Value>,
        new: Option<Value>,
    ) -> Result<Option<Value>, Miss> {
        let Some((last, parents)) = self.steps.split_last() else { return Ok(new) };
        let mut root = root.unwrap_or_default();
        let parent = parents.iter().try_fold(&mut root, |value, step| step.open(value))?;
        *last.open(parent)? = new.clone().unwrap_or_default();
        if let (None, Value::Object(fields), Step::Field(name)) = (new, parent, last) {
            fields.shift_remove(&**name);
        }
        Ok(Some(root))
    }
}

impl Step {
    /// The place that this step names within `value`, created if it is missing.
    fn open<'a>(&self, value: &'a mut Value) -> Result<&'a mut Value, Miss> {
        let index = match self {
            Self::Field(name) if value.is_array() => parse_index(name).ok_or(Miss::BadIndex)?,
            Self::Field(name) => {
                if !value.is_object() {
                    *value = Map::new().into();
                }
                let fields = value.as_object_mut().ok_or(Miss::Absent)?;
                return Ok(fields.entry(&**name).or_insert(Value::Null));
            }
            Self::Index(index) => *index,
            Self::IndexFrom(_) => return Err(Miss::BadIndex),
        };
        let items = value.as_array_mut().ok_or(Miss::NotAnArray)?;
        if (items.len()..items.len() + MAX_PADDING).contains(&index) {
            items.resize(index + 1, Value::Null);
        }
        items.get_mut(index).ok_or(Miss::BadIndex)
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&crate::text::clip(&self.source, 120))
    }
}

fn scan_index(scanner: &mut Scanner<'_>) -> Option<Step> {
    scanner.expect("[")?;
    let step = match scanner.name(is_word_char) {
        Some(name) => Step::IndexFrom(name.into()),
        None => Step::Index(parse_index(scanner.take_while(|c| c.is_ascii_digit()))?),
    };
    scanner.expect("]")?;
    Some(step)
}

/// An index too large to represent is still an index, past the end of every array.
fn parse_index(digits: &str) -> Option<usize> {
    is_digits(digits).then(|| digits.parse().unwrap_or(usize::MAX))
}
