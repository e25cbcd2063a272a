//! Lets the validator read a packed value in place.

use std::{
    borrow::Cow,
    cell::Cell,
    hash::{BuildHasher, Hash, Hasher, RandomState},
    iter::TakeWhile,
    sync::OnceLock,
};

use clew_json::{Array, Fields, Items, Node, Number, Numeric, Object, js};
use jsonschema::{
    JsonType, ValidationError, Validator,
    error::ValidationErrorKind as Kind,
    json::{self as form, NodeIdentity},
};
use jsonschema_value::LazyInstance;
use serde_json::Value;

const MAX_ERRORS_MADE: usize = 500;

thread_local! {
    /// How many more errors the validator may make. It has no such setting, and makes all at once.
    static ERRORS_LEFT: Cell<usize> = const { Cell::new(usize::MAX) };
}

/// Once it has made enough errors, each array and object seems to the validator to end. What it finds
/// after that may be false, and is left out.
pub fn first_errors<'a>(
    validator: &'a Validator<Packed>,
    value: Node<'a>,
) -> Vec<ValidationError<'a>> {
    /// Restores the thread even if the check panics, or it would let wrong answers through.
    struct Restore;
    impl Drop for Restore {
        fn drop(&mut self) {
            ERRORS_LEFT.set(usize::MAX);
        }
    }
    let _restore = Restore;
    ERRORS_LEFT.set(MAX_ERRORS_MADE);
    let mut made = 0;
    let is_in_time = |error: &ValidationError<'_>| {
        let before = made;
        made += count(error);
        before < MAX_ERRORS_MADE
    };
    validator.iter_errors(value).take_while(is_in_time).collect()
}

/// Whether [`first_errors`] came to an end by itself, so that those within alternatives are true too.
pub fn are_all_errors(errors: &[ValidationError<'_>]) -> bool {
    errors.iter().map(count).sum::<usize>() < MAX_ERRORS_MADE
}

/// An error, and those that it holds.
fn count(error: &ValidationError<'_>) -> usize {
    1 + match error.kind() {
        Kind::AnyOf { context }
        | Kind::OneOfNotValid { context }
        | Kind::OneOfMultipleValid { context } => context.iter().flatten().map(count).sum(),
        Kind::PropertyNames { error } => count(error),
        _ => 0,
    }
}

type UntilEnoughErrors<I> = TakeWhile<I, fn(&<I as Iterator>::Item) -> bool>;

fn until_enough_errors<I: Iterator>(entries: I) -> UntilEnoughErrors<I> {
    entries.take_while(|_| ERRORS_LEFT.get() > 0)
}

#[derive(Debug)]
pub struct Packed;

impl form::Json for Packed {
    type Node<'a> = Node<'a>;
    type PreparedKey = Box<str>;
    type StringBuffer = ();

    const ACYCLIC: bool = true;

    fn prepare_key(key: &str) -> Box<str> {
        key.into()
    }

    fn with_string_node<T>((): &mut (), text: &str, check: impl FnOnce(Node<'_>) -> T) -> T {
        check(Node::String(text))
    }
}

impl<'a> form::Node<'a, Packed> for Node<'a> {
    type Object = Object<'a>;
    type Array = Array<'a>;
    type Number = serde_json::Number;

    fn as_object(&self) -> Option<Object<'a>> {
        Node::as_object(*self)
    }

    fn as_array(&self) -> Option<Array<'a>> {
        Node::as_array(*self)
    }

    fn as_string(&self) -> Option<Cow<'a, str>> {
        self.as_str().map(Cow::Borrowed)
    }

    fn as_number(&self) -> Option<serde_json::Number> {
        Node::as_number(*self).map(Into::into)
    }

    fn as_boolean(&self) -> Option<bool> {
        if let Node::Bool(flag) = *self { Some(flag) } else { None }
    }

    fn is_null(&self) -> bool {
        Node::is_null(*self)
    }

    fn json_type(&self) -> JsonType {
        match self {
            Node::Null => JsonType::Null,
            Node::Bool(_) => JsonType::Boolean,
            Node::Number(_) => JsonType::Number,
            Node::String(_) => JsonType::String,
            Node::Array(_) => JsonType::Array,
            Node::Object(_) => JsonType::Object,
        }
    }

    fn equals_value(&self, expected: &Value) -> bool {
        js::equals_tree(*self, expected)
    }

    fn to_value(&self) -> Cow<'a, Value> {
        Cow::Owned(Node::to_value(*self))
    }

    /// Each error asks for this once, and would otherwise hold a tree of all that it is about.
    /// Our messages never have the tree made.
    fn lazy_value(&self) -> LazyInstance<'a> {
        ERRORS_LEFT.set(ERRORS_LEFT.get().saturating_sub(1));
        let Some(packed) = self.packed() else {
            return LazyInstance::Ready(form::Node::to_value(self));
        };
        let make =
            |bytes: &[u8], _| Node::unpack(str::from_utf8(bytes).unwrap_or_default()).to_value();
        LazyInstance::Deferred { bytes: packed.as_bytes(), tag: 0, make, cell: OnceLock::new() }
    }

    /// A scalar has no place of its own, and one that is equal gets the same verdicts.
    fn identity(&self) -> Option<NodeIdentity> {
        let (bits, kind) = match *self {
            Node::Null => (0, 1),
            Node::Bool(flag) => (flag.into(), 2),
            Node::Number(Number::Unsigned(integer)) => (integer as usize, 3),
            Node::Number(Number::Negative(integer)) => (integer as usize, 4),
            Node::Number(Number::Float(float)) => (float.to_bits() as usize, 5),
            Node::String(text) => (text.as_ptr().addr(), 6),
            Node::Array(_) | Node::Object(_) => (self.address()?, 0),
        };
        Some(NodeIdentity::tagged(bits, kind))
    }
}

impl<'a> form::Object<'a, Packed> for Object<'a> {
    type Node = Node<'a>;
    type MemberName = &'a str;
    type MembersIter = UntilEnoughErrors<Fields<'a>>;

    fn len(&self) -> usize {
        Object::len(*self)
    }

    fn get(&self, key: &Box<str>) -> Option<Node<'a>> {
        Object::get(*self, key)
    }

    fn members(&self) -> Self::MembersIter {
        until_enough_errors(self.iter())
    }
}

impl<'a> form::Array<'a, Packed> for Array<'a> {
    type Node = Node<'a>;
    type ElementsIter = UntilEnoughErrors<Items<'a>>;

    fn len(&self) -> usize {
        Array::len(*self)
    }

    fn elements(&self) -> Self::ElementsIter {
        until_enough_errors(self.iter())
    }

    /// Only items with the same hash are compared, and the hash's key is one that no agent knows.
    fn is_unique(&self) -> bool {
        let key = RandomState::new();
        let hash = |item| key.hash_one(Meaning(item));
        let mut hashes: Vec<_> = self.iter().map(hash).collect();
        hashes.sort_unstable();
        !hashes.chunk_by(u64::eq).filter(|alike| alike.len() > 1).any(|alike| {
            let items = self.iter().filter(|item| alike.first() == Some(&hash(*item)));
            let mut later = items.clone();
            items.into_iter().any(|item| {
                later.next();
                later.clone().any(|other| js::equal(item, other))
            })
        })
    }
}

/// Hashes alike what [`js::equal`] takes for equal.
struct Meaning<'a>(Node<'a>);

impl Hash for Meaning<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::mem::discriminant(&self.0).hash(state);
        match self.0 {
            Node::Null => {}
            Node::Bool(flag) => flag.hash(state),
            Node::Number(number) => match Numeric::of(number) {
                Numeric::Integer(integer) => (true, integer).hash(state),
                Numeric::Double(double) if double.fract() == 0.0 && double.abs() < 1e30 => {
                    (true, double as i128).hash(state);
                }
                Numeric::Double(double) => (false, double.to_bits()).hash(state),
            },
            Node::String(text) => text.hash(state),
            Node::Array(items) => {
                items.len().hash(state);
                items.iter().for_each(|item| Self(item).hash(state));
            }
            Node::Object(fields) => {
                fields.len().hash(state);
                fields.sorted().for_each(|(key, value)| (key, Self(value)).hash(state));
            }
        }
    }
}
