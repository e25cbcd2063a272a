//! What a template is made of.

use std::ops::Range;

use crate::{
    path::Path,
    text::{is_id, is_key, is_key_char},
};

/// The name of the current item inside `#each`.
pub(crate) const THIS: &str = "this";

#[derive(Debug)]
pub(crate) struct Template {
    pub(crate) parts: Vec<Part>,
    /// What is malformed. Such tags print as they were written.
    pub(super) flaws: Vec<Flaw>,
}

#[derive(Debug)]
pub(crate) enum Part {
    Text(String),
    Value(Operand),
    /// `{{context.variables}}`
    Variables,
    Block(Box<Block>),
    Reference(Source, Vec<Part>),
}

#[derive(Debug)]
pub(crate) enum Operand {
    Path {
        path: Path,
        offset: usize,
    },
    /// `@index`
    Index,
}

#[derive(Debug)]
pub(crate) struct Block {
    pub(crate) opening: Opening,
    pub(crate) body: Vec<Part>,
    pub(crate) otherwise: Vec<Part>,
}

#[derive(Debug)]
pub(crate) struct Opening {
    pub(crate) keyword: Keyword,
    pub(crate) operand: Operand,
    /// What `#eq` and `#neq` compare with.
    pub(super) literal: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Keyword {
    If,
    Unless,
    Eq,
    Neq,
    Each,
}

impl Keyword {
    pub(super) const ALL: [Self; 5] = [Self::If, Self::Unless, Self::Eq, Self::Neq, Self::Each];

    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::If => "if",
            Self::Unless => "unless",
            Self::Eq => "eq",
            Self::Neq => "neq",
            Self::Each => "each",
        }
    }
}

/// Where a reference takes its text from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Source {
    Note,
    Playbook,
}

impl Source {
    pub(crate) fn opener(self) -> &'static str {
        match self {
            Self::Note => "{{note:",
            Self::Playbook => "{{playbook:",
        }
    }

    pub(super) fn allows(self, c: char) -> bool {
        is_key_char(c) || (self == Self::Playbook && matches!(c, '@' | '/'))
    }

    pub(crate) fn is_valid_name(self, name: &str) -> bool {
        match self {
            Self::Note => is_key(name),
            Self::Playbook => name.strip_prefix('@').unwrap_or(name).splitn(2, '/').all(is_id),
        }
    }
}

#[derive(Debug)]
pub(crate) struct Flaw {
    pub(crate) kind: FlawKind,
    pub(crate) bytes: Range<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum FlawKind {
    /// A `{{` with no `}}` anywhere after it.
    UnclosedBraces,
    UnclosedBlock(&'static str),
    StrayCloser(&'static str),
    StrayElse,
    TooDeep,
}
