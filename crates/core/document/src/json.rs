//! JSON as editors allow it: with comments and trailing commas.

use std::ops::Range;

use jsonc_parser::{
    CollectOptions, ParseOptions, ParseStringErrorKind, ast,
    common::Ranged,
    errors::{ParseError, ParseErrorKind},
};
use serde_json::Value;

use crate::{
    Flaw,
    node::{Fields, Node},
    number::is_unkeepable,
};

/// Comments and trailing commas, and nothing else beyond JSON.
pub const JSON_DIALECT: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

pub(crate) fn parse(text: &str) -> Result<Option<Node>, Flaw> {
    let text = &*clew_json::mend_surrogates(text);
    let parsed = jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &JSON_DIALECT);
    let root = parsed.map_err(|error| explain(text, &error))?.value;
    root.map(|root| node(text, "", root)).transpose()
}

/// `key` is that of the nearest field around the value.
fn node(text: &str, key: &str, value: ast::Value<'_>) -> Result<Node, Flaw> {
    let bytes = value.start()..value.end();
    let scalar = match value {
        ast::Value::NullKeyword(_) => Value::Null,
        ast::Value::BooleanLit(flag) => flag.value.into(),
        ast::Value::StringLit(string) => string.value.into(),
        ast::Value::NumberLit(number) if is_unkeepable(number.value) => {
            return Err(Flaw::unkeepable(bytes, key));
        }
        ast::Value::NumberLit(number) => {
            Value::Number(number.value.parse().map_err(|_| Flaw::not_finite(bytes.clone()))?)
        }
        ast::Value::Array(array) => {
            let items = array.elements.into_iter().map(|item| node(text, key, item));
            return Node::array(bytes, items.collect::<Result<_, _>>()?);
        }
        ast::Value::Object(object) => {
            let mut fields = Fields::default();
            for ast::ObjectProp { name, value, .. } in object.properties {
                let at = name.start()..name.end();
                let value = node(text, name.as_str(), value)?;
                fields.add(text, (name.into_string(), at), value)?;
            }
            return Node::object(bytes, fields);
        }
    };
    Ok(Node::scalar(bytes, scalar))
}

fn explain(text: &str, error: &ParseError) -> Flaw {
    use ParseErrorKind as Kind;
    let bytes = error.range().start..error.range().end;
    let fix = match (error.kind(), text.as_bytes().get(bytes.start)) {
        (Kind::NestingDepthExceeded, _) => return Flaw::too_deep(bytes),
        (_, Some(b'`')) => "Remove the Markdown fence around the JSON.",
        (_, Some(b'#')) => "Begin a comment with //.",
        (
            Kind::UnterminatedArray
            | Kind::UnterminatedObject
            | Kind::UnterminatedCommentBlock
            | Kind::String(ParseStringErrorKind::UnterminatedStringLiteral),
            _,
        ) => "Close what is opened here.",
        (Kind::String(_), _) => "Write a backslash as \\\\, and a character as itself.",
        (Kind::ExpectedComma, _) => "Add the comma, or close the string before this.",
        (Kind::UnexpectedComma, _) | (Kind::UnexpectedTokenInObject, Some(b',')) => {
            "Remove this comma."
        }
        (Kind::UnexpectedWord | Kind::NonFiniteNumbersNotAllowed, _) => {
            "Write true, false, null, a finite number, or text in straight double quotes."
        }
        (Kind::MultipleRootJsonValues, _) => "Keep one JSON value in the file.",
        _ => "Write plain JSON, with straight double quotes around each key and each string.",
    };
    Flaw::new("invalid-json", bytes, format!("The file is not valid JSON. {}.", error.kind()), fix)
}

/// Where a part of a decoded string stands in its quoted and escaped literal.
pub(crate) fn find_in_string(literal: &str, part: &Range<usize>) -> Range<usize> {
    offset_in_literal(literal, part.start)..offset_in_literal(literal, part.end)
}

fn offset_in_literal(literal: &str, decoded_offset: usize) -> usize {
    let (mut written, mut decoded) = ('"'.len_utf8(), 0);
    while decoded < decoded_offset {
        let (written_bytes, decoded_bytes) = match literal.as_bytes().get(written..) {
            Some([b'\\', b'u', ..]) => {
                let unit = literal
                    .get(written + 2..written + 6)
                    .and_then(|hex| u32::from_str_radix(hex, 16).ok());
                // Each half of a surrogate pair stands for half of a four-byte character.
                (6, unit.and_then(char::from_u32).map_or(2, char::len_utf8))
            }
            Some([b'\\', ..]) => (2, 1),
            _ => (1, 1),
        };
        written += written_bytes;
        decoded += decoded_bytes;
    }
    written
}
