//! Text that may hold anything. PostgreSQL's `text` refuses NUL, so it is stored as `bytea`.

use std::borrow::Cow;

use sqlx::{
    Decode, Postgres, Type,
    error::BoxDynError,
    postgres::{PgHasArrayType, PgTypeInfo, PgValueRef},
};

/// UTF-8 read from a `bytea` column.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Text(pub String);

impl From<Text> for String {
    fn from(text: Text) -> Self {
        text.0
    }
}

impl Type<Postgres> for Text {
    fn type_info() -> PgTypeInfo {
        <Vec<u8> as Type<Postgres>>::type_info()
    }
}

impl PgHasArrayType for Text {
    fn array_type_info() -> PgTypeInfo {
        Vec::<u8>::array_type_info()
    }
}

impl Decode<'_, Postgres> for Text {
    fn decode(value: PgValueRef<'_>) -> Result<Self, BoxDynError> {
        Ok(Self(String::from_utf8(<Vec<u8> as Decode<Postgres>>::decode(value)?)?))
    }
}

/// The form in which text is searched and sorted: lowercase in every script, whatever the
/// database's locale.
pub fn fold(text: &str) -> Vec<u8> {
    text.to_lowercase().into_bytes()
}

/// Makes a name fit a `text` column.
pub(crate) fn without_nul(text: &str) -> Cow<'_, str> {
    if text.contains('\0') { text.replace('\0', "\u{fffd}").into() } else { text.into() }
}
