//! Variable paths. Each sub-language spells them its own way, and all share one resolver.

use clew_json::{Json, Node};

use crate::{
    limits::MAX_JSON_DEPTH,
    text::{Scanner, is_digits, is_key_char, is_word_char},
};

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

#[derive(Debug, Clone, derive_more::Display)]
#[display("{}", crate::text::clip(source, 120))]
pub(crate) struct Path {
    source: Box<str>,
    pub(crate) root: Box<str>,
    pub(crate) steps: Vec<Step>,
    pub(crate) dialect: Dialect,
}

#[derive(Debug, Clone)]
pub(crate) enum Step {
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

    /// Puts `new` at this path within `root` and returns the changed root. Missing objects on the
    /// way are created, and `None` removes what is there.
    pub(crate) fn assign(
        &self,
        root: Option<Node<'_>>,
        new: Option<Node<'_>>,
    ) -> Result<Option<Json>, Miss> {
        match self.steps.len() {
            0 => Ok(new.map(Json::from)),
            depth if depth > 2 * MAX_JSON_DEPTH => Err(Miss::Absent),
            _ => assign(&self.steps, root.unwrap_or_default(), new).map(Some),
        }
    }
}

fn assign(steps: &[Step], value: Node<'_>, new: Option<Node<'_>>) -> Result<Json, Miss> {
    let Some((step, rest)) = steps.split_first() else { return Ok(new.unwrap_or_default().into()) };
    let index = match step {
        Step::Field(name) if value.as_array().is_some() => {
            parse_index(name).ok_or(Miss::BadIndex)?
        }
        Step::Field(name) if rest.is_empty() && new.is_none() => {
            return Ok(Json::object(value.fields().filter(|(key, _)| *key != &**name)));
        }
        Step::Field(name) => {
            let field = assign(rest, value.get(name).unwrap_or_default(), new)?;
            return Ok(value.with(name, field.node()));
        }
        Step::Index(index) => *index,
        Step::IndexFrom(_) => return Err(Miss::BadIndex),
    };
    let items = value.as_array().ok_or(Miss::NotAnArray)?;
    if index >= items.len() + MAX_PADDING {
        return Err(Miss::BadIndex);
    }
    let item = assign(rest, items.get(index).unwrap_or_default(), new)?;
    let before = items.iter().chain(std::iter::repeat(Node::Null)).take(index);
    Ok(Json::array(before.chain([item.node()]).chain(items.iter().skip(index + 1))))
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
pub(crate) fn parse_index(digits: &str) -> Option<usize> {
    is_digits(digits).then(|| digits.parse().unwrap_or(usize::MAX))
}
