//! To and from serde's data model, and serde_json's tree.

use serde::{
    Deserialize, Serialize, Serializer,
    de::{
        Deserializer, Error as _, IntoDeserializer, Unexpected, Visitor,
        value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer},
    },
    forward_to_deserialize_any,
};
use serde_json::{Error, Value};

use crate::{Json, Node, Number, Object, pack::Packer};

impl Node<'_> {
    /// A tree takes up to fifty times the memory, so none is made of an answer while it is taken.
    pub fn to_value(self) -> Value {
        match self {
            Self::Null => Value::Null,
            Self::Bool(flag) => flag.into(),
            Self::Number(number) => Value::Number(number.into()),
            Self::String(text) => text.into(),
            Self::Array(items) => items.iter().map(Self::to_value).collect(),
            Self::Object(fields) => fields.iter().map(|(key, it)| (key, it.to_value())).collect(),
        }
    }
}

impl Packer {
    fn value(&mut self, value: &Value) {
        match value {
            Value::Null => self.node(Node::Null),
            Value::Bool(flag) => self.node(Node::Bool(*flag)),
            Value::Number(number) => self.node(Node::Number(number.into())),
            Value::String(text) => self.node(Node::String(text)),
            Value::Array(items) => self.array(items, Self::value),
            Value::Object(fields) => self.object(fields, Self::value),
        }
    }
}

impl From<&Value> for Json {
    fn from(value: &Value) -> Self {
        Packer::pack(|packer| packer.value(value))
    }
}

impl From<Value> for Json {
    fn from(value: Value) -> Self {
        Self::from(&value)
    }
}

impl From<&serde_json::Number> for Number {
    fn from(number: &serde_json::Number) -> Self {
        let integer = number.as_u64().map(Self::Unsigned).or(number.as_i64().map(Self::Negative));
        integer.unwrap_or_else(|| Self::Float(number.as_f64().unwrap_or_default()))
    }
}

impl From<Number> for serde_json::Number {
    fn from(number: Number) -> Self {
        match number {
            Number::Unsigned(integer) => integer.into(),
            Number::Negative(integer) => integer.into(),
            Number::Float(float) => Self::from_f64(float).unwrap_or(0.into()),
        }
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        self.node().serialize(out)
    }
}

impl Serialize for Node<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Null => out.serialize_unit(),
            Self::Bool(flag) => out.serialize_bool(flag),
            Self::Number(Number::Unsigned(integer)) => out.serialize_u64(integer),
            Self::Number(Number::Negative(integer)) => out.serialize_i64(integer),
            Self::Number(Number::Float(float)) => out.serialize_f64(float),
            Self::String(text) => out.serialize_str(text),
            Self::Array(items) => out.collect_seq(items.iter()),
            Self::Object(fields) => out.collect_map(fields.iter()),
        }
    }
}

impl<'de> IntoDeserializer<'de, Error> for Node<'de> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

fn entries(
    object: Object<'_>,
) -> MapDeserializer<'_, impl Iterator<Item = (Node<'_>, Node<'_>)>, Error> {
    MapDeserializer::new(object.iter().map(|(key, value)| (Node::String(key), value)))
}

/// Any type is read from a node as it would be from that node's text.
impl<'de> Deserializer<'de> for Node<'de> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self {
            Self::Null => visitor.visit_unit(),
            Self::Bool(flag) => visitor.visit_bool(flag),
            Self::Number(Number::Unsigned(integer)) => visitor.visit_u64(integer),
            Self::Number(Number::Negative(integer)) => visitor.visit_i64(integer),
            Self::Number(Number::Float(float)) => visitor.visit_f64(float),
            Self::String(text) => visitor.visit_borrowed_str(text),
            Self::Array(items) => SeqDeserializer::new(items.iter()).deserialize_any(visitor),
            Self::Object(fields) => entries(fields).deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _name: &'static str,
        _variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        match self {
            Self::Object(fields) if fields.len() == 1 => {
                visitor.visit_enum(MapAccessDeserializer::new(entries(fields)))
            }
            Self::Object(_) => Err(Error::invalid_value(Unexpected::Map, &"map with a single key")),
            _ => visitor.visit_enum(String::deserialize(self)?.into_deserializer()),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit
        unit_struct seq tuple tuple_struct map struct identifier
    }
}
