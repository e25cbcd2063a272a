//! Reading a value in place.

use std::fmt;

use crate::layout::{self, Container, STRIDE};

/// A borrowed value. Two are equal if they are spelled the same, key order included.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Node<'a> {
    #[default]
    Null,
    Bool(bool),
    Number(Number),
    String(&'a str),
    Array(Array<'a>),
    Object(Object<'a>),
}

/// As it was written: `2.0` is a float.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Unsigned(u64),
    Negative(i64),
    /// Always finite.
    Float(f64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Array<'a>(pub(crate) &'a str);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Object<'a>(pub(crate) &'a str);

#[derive(Clone, Debug, Default)]
pub struct Items<'a>(&'a str);

#[derive(Clone, Debug, Default)]
pub struct Fields<'a>(&'a str);

impl<'a> Node<'a> {
    /// The node that [`packed`](Self::packed) was taken from.
    pub fn unpack(packed: &'a str) -> Self {
        match packed.bytes().next().unwrap_or(layout::NULL) {
            layout::NULL => Self::Null,
            layout::TRUE => Self::Bool(true),
            layout::FALSE => Self::Bool(false),
            layout::STRING => Self::String(layout::content(packed)),
            layout::ARRAY | layout::INDEXED_ARRAY => Self::Array(Array(packed)),
            layout::OBJECT | layout::INDEXED_OBJECT => Self::Object(Object(packed)),
            _ => Number::unpack(packed).map_or(Self::Null, Self::Number),
        }
    }

    pub fn is_null(self) -> bool {
        matches!(self, Self::Null)
    }

    /// Whether it is no array and no object.
    pub fn is_scalar(self) -> bool {
        !matches!(self, Self::Array(_) | Self::Object(_))
    }

    pub fn as_number(self) -> Option<Number> {
        if let Self::Number(number) = self { Some(number) } else { None }
    }

    pub fn as_str(self) -> Option<&'a str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    pub fn as_array(self) -> Option<Array<'a>> {
        if let Self::Array(items) = self { Some(items) } else { None }
    }

    pub fn as_object(self) -> Option<Object<'a>> {
        if let Self::Object(fields) = self { Some(fields) } else { None }
    }

    /// `None` too if this is no object.
    pub fn get(self, key: &str) -> Option<Self> {
        self.as_object()?.get(key)
    }

    /// None if this is no array.
    pub fn items(self) -> Items<'a> {
        self.as_array().map(Array::iter).unwrap_or_default()
    }

    /// None if this is no object.
    pub fn fields(self) -> Fields<'a> {
        self.as_object().map(Object::iter).unwrap_or_default()
    }

    /// An array's items, or an object's values.
    pub fn children(self) -> impl Iterator<Item = Self> {
        self.items().chain(self.fields().map(|(_, value)| value))
    }

    /// The part of its buffer that an array or an object lies in.
    pub fn packed(self) -> Option<&'a str> {
        match self {
            Self::Array(Array(packed)) | Self::Object(Object(packed)) => Some(packed),
            _ => None,
        }
    }

    /// Tells an array or an object from any other that is in memory.
    pub fn address(self) -> Option<usize> {
        self.packed().map(|packed| packed.as_ptr().addr())
    }
}

impl Number {
    fn unpack(packed: &str) -> Option<Self> {
        let digits = packed.strip_suffix(char::from(layout::END_OF_NUMBER))?;
        let integer =
            digits.parse().map(Self::Unsigned).or_else(|_| digits.parse().map(Self::Negative));
        integer.ok().or_else(|| digits.parse().ok().map(Self::Float))
    }

    /// A large integer is rounded.
    pub fn as_f64(self) -> f64 {
        match self {
            Self::Unsigned(integer) => integer as f64,
            Self::Negative(integer) => integer as f64,
            Self::Float(float) => float,
        }
    }

    /// `None` for a float, even a whole one.
    pub fn as_i128(self) -> Option<i128> {
        match self {
            Self::Unsigned(integer) => Some(integer.into()),
            Self::Negative(integer) => Some(integer.into()),
            Self::Float(_) => None,
        }
    }
}

impl<'a> Array<'a> {
    pub fn len(self) -> usize {
        Container::of(self.0).count.unwrap_or_else(|| self.iter().count())
    }

    pub fn is_empty(self) -> bool {
        layout::content(self.0).is_empty()
    }

    pub fn get(self, position: usize) -> Option<Node<'a>> {
        let array = Container::of(self.0);
        match array.count {
            Some(_) => {
                Items(array.from(array.index.get(position / STRIDE)?)).nth(position % STRIDE)
            }
            None => Items(array.entries).nth(position),
        }
    }

    pub fn iter(self) -> Items<'a> {
        Items(Container::of(self.0).entries)
    }
}

impl<'a> Object<'a> {
    pub fn len(self) -> usize {
        Container::of(self.0).count.unwrap_or_else(|| self.iter().count())
    }

    pub fn is_empty(self) -> bool {
        layout::content(self.0).is_empty()
    }

    pub fn get(self, key: &str) -> Option<Node<'a>> {
        self.find(key).map(Node::unpack)
    }

    /// In the order in which they were written.
    pub fn iter(self) -> Fields<'a> {
        Fields(Container::of(self.0).entries)
    }

    /// In the byte order of their keys.
    pub fn sorted(self) -> impl Iterator<Item = (&'a str, Node<'a>)> {
        let object = Container::of(self.0);
        let mut few = if object.count.is_none() { self.iter().collect() } else { Vec::new() };
        few.sort_unstable_by_key(|&(key, _)| key);
        few.into_iter()
            .chain(object.index.iter().filter_map(move |at| Fields(object.from(at)).next()))
    }

    /// A field's value, still packed.
    pub(crate) fn find(self, key: &str) -> Option<&'a str> {
        let object = Container::of(self.0);
        if object.count.is_none() {
            let mut fields = Fields(object.entries);
            let mut fields = std::iter::from_fn(|| fields.next_packed());
            return fields.find_map(|(name, value)| (name == key).then_some(value));
        }
        let field = |offset| Fields(object.from(offset)).next_packed().unwrap_or_default();
        let place = object.index.binary_search_by_key(&key, |offset| field(offset).0).ok()?;
        object.index.get(place).map(|offset| field(offset).1)
    }
}

impl<'a> Fields<'a> {
    fn next_packed(&mut self) -> Option<(&'a str, &'a str)> {
        Some((layout::content(layout::take(&mut self.0)?), layout::take(&mut self.0)?))
    }
}

impl<'a> Iterator for Fields<'a> {
    type Item = (&'a str, Node<'a>);

    fn next(&mut self) -> Option<Self::Item> {
        self.next_packed().map(|(key, value)| (key, Node::unpack(value)))
    }
}

impl<'a> Iterator for Items<'a> {
    type Item = Node<'a>;

    fn next(&mut self) -> Option<Node<'a>> {
        layout::take(&mut self.0).map(Node::unpack)
    }
}

impl From<usize> for Node<'_> {
    fn from(count: usize) -> Self {
        Self::Number(Number::Unsigned(count as u64))
    }
}

impl From<i64> for Number {
    fn from(integer: i64) -> Self {
        u64::try_from(integer).map_or(Self::Negative(integer), Self::Unsigned)
    }
}

/// Compact JSON or, as `{:#}`, with an indent of two spaces.
impl fmt::Display for Node<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let print =
            if f.alternate() { serde_json::to_string_pretty } else { serde_json::to_string };
        f.write_str(&print(self).map_err(|_| fmt::Error)?)
    }
}
