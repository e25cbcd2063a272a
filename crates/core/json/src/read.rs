//! Packing a value as it is parsed, within bounds. Reading stops at the first bound, so what is
//! past it takes no memory.

use std::fmt;

use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use crate::{
    Json, Node, Number,
    pack::{Open, Packer},
};

/// serde_json gives an object with this key a meaning of its own, and would not read it back.
const RESERVED_KEY: &str = "$serde_json::private::RawValue";

#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    /// Of arrays and objects within one another.
    pub depth: usize,
    /// Each scalar, array and object counts, and no key does.
    pub values: usize,
}

#[derive(Debug, PartialEq, Eq)]
pub enum ReadError<E> {
    TooDeep,
    TooManyValues,
    Malformed(E),
}

impl Json {
    /// `text_bytes` is the length of the source, by which room is made at once.
    pub fn read<'de, D: Deserializer<'de>>(
        source: D,
        text_bytes: usize,
        bounds: Bounds,
    ) -> Result<Self, ReadError<D::Error>> {
        // Enough for nearly any shape, and so little that the rest is given back without a copy.
        let mut reader =
            Reader { packer: Packer::with_room(text_bytes * 15 / 8), left: bounds, passed: None };
        match (reader.deserialize(source), reader.passed) {
            (Ok(()), _) => Ok(reader.packer.finish()),
            (Err(_), Some(Bound::Depth)) => Err(ReadError::TooDeep),
            (Err(_), Some(Bound::Values)) => Err(ReadError::TooManyValues),
            (Err(error), None) => Err(ReadError::Malformed(error)),
        }
    }
}

/// For what was bounded when it first came in.
impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        let left = Bounds { depth: usize::MAX, values: usize::MAX };
        let mut reader = Reader { packer: Packer::default(), left, passed: None };
        reader.deserialize(source).map(|()| reader.packer.finish())
    }
}

#[derive(Clone, Copy)]
enum Bound {
    Depth,
    Values,
}

struct Reader {
    packer: Packer,
    left: Bounds,
    passed: Option<Bound>,
}

impl Reader {
    fn spend<E: de::Error>(&mut self, bound: Bound) -> Result<(), E> {
        let left = match bound {
            Bound::Depth => &mut self.left.depth,
            Bound::Values => &mut self.left.values,
        };
        *left = left.checked_sub(1).ok_or_else(|| {
            self.passed = Some(bound);
            E::custom("past a limit")
        })?;
        Ok(())
    }

    fn scalar<E>(&mut self, node: Node<'_>) -> Result<(), E> {
        self.packer.node(node);
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for &mut Reader {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, source: D) -> Result<(), D::Error> {
        self.spend(Bound::Values)?;
        source.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Reader {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        self.scalar(Node::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<(), E> {
        self.scalar(Node::Bool(flag))
    }

    fn visit_i64<E>(self, integer: i64) -> Result<(), E> {
        self.scalar(Node::Number(integer.into()))
    }

    fn visit_u64<E>(self, integer: u64) -> Result<(), E> {
        self.scalar(Node::Number(Number::Unsigned(integer)))
    }

    fn visit_f64<E: de::Error>(self, float: f64) -> Result<(), E> {
        match float.is_finite() {
            true => self.scalar(Node::Number(Number::Float(float))),
            false => Err(E::custom("a number must be finite")),
        }
    }

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        self.scalar(Node::String(text))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut source: A) -> Result<(), A::Error> {
        self.spend(Bound::Depth)?;
        let mut array = self.packer.open();
        let mut start = self.packer.len();
        while source.next_element_seed(&mut *self)?.is_some() {
            self.packer.count_item(&mut array, start);
            start = self.packer.len();
        }
        self.packer.close_array(array);
        self.left.depth += 1;
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut source: A) -> Result<(), A::Error> {
        self.spend(Bound::Depth)?;
        let mut object = self.packer.open();
        while source.next_key_seed(Key(&mut self.packer, &mut object))?.is_some() {
            source.next_value_seed(&mut *self)?;
        }
        self.packer.close_object(object);
        self.left.depth += 1;
        Ok(())
    }
}

/// The next key of an object.
struct Key<'a>(&'a mut Packer, &'a mut Open);

impl<'de> DeserializeSeed<'de> for Key<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, source: D) -> Result<(), D::Error> {
        source.deserialize_str(self)
    }
}

impl Visitor<'_> for Key<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E: de::Error>(self, key: &str) -> Result<(), E> {
        if key == RESERVED_KEY {
            return Err(E::custom(format_args!("the key '{RESERVED_KEY}' is reserved")));
        }
        self.0.key(self.1, key);
        Ok(())
    }
}

/// For `deserialize_with`, where a field that is `null` differs from one that is absent.
pub fn keeping_null<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}
