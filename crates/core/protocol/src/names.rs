//! An enum has one name for each variant: in JSON, in text, and in a `text` column.

use std::fmt;

use serde::Serialize;

use crate::{
    AttemptState, BranchStatus, ClaimEnding, Code, Concern, DisplayStatus, EntryKind, EntryOutcome,
    FanOutStatus, FiringOutcome, Operation, Parking, Policy, PoolName, Provider, Role, RunEvent,
    Scope, SpendGrouping, TriggerName,
};

macro_rules! named {
    ($($name:ident),+) => {$(
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.serialize(f)
            }
        }

        text_column!($name);
    )+};
}

macro_rules! text_column {
    ($name:ident) => {
        #[cfg(feature = "sqlx")]
        const _: () = {
            use serde::{
                Deserialize,
                de::value::{Error, StrDeserializer},
            };
            use sqlx::{Decode, Encode, Type, encode::IsNull, error::BoxDynError, postgres::*};

            impl Type<Postgres> for $name {
                fn type_info() -> PgTypeInfo {
                    <&str as Type<Postgres>>::type_info()
                }
            }

            impl PgHasArrayType for $name {
                fn array_type_info() -> PgTypeInfo {
                    <&str>::array_type_info()
                }
            }

            impl Encode<'_, Postgres> for $name {
                fn encode_by_ref(&self, out: &mut PgArgumentBuffer) -> Result<IsNull, BoxDynError> {
                    Encode::<Postgres>::encode(self.to_string(), out)
                }
            }

            impl Decode<'_, Postgres> for $name {
                fn decode(value: PgValueRef<'_>) -> Result<Self, BoxDynError> {
                    Ok(Self::deserialize(StrDeserializer::<Error>::new(value.as_str()?))?)
                }
            }
        };
    };
}

text_column!(PoolName);
text_column!(TriggerName);

named!(
    AttemptState,
    BranchStatus,
    ClaimEnding,
    Code,
    Concern,
    DisplayStatus,
    EntryKind,
    EntryOutcome,
    FanOutStatus,
    FiringOutcome,
    Operation,
    Parking,
    Policy,
    Provider,
    Role,
    RunEvent,
    Scope,
    SpendGrouping
);
