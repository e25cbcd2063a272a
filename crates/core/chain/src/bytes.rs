//! Byte strings of a fixed length, which are written in hex.

use std::str::FromStr;

use ring::digest::{self, SHA256};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, derive_more::Display, derive_more::Debug)]
#[display("{}", hex::encode(_0))]
#[debug("{self}")]
pub struct Bytes<const N: usize>(pub [u8; N]);

/// SHA-256.
pub type Hash = Bytes<32>;
/// Ed25519.
pub type Signature = Bytes<64>;

impl Hash {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self::copied(digest::digest(&SHA256, bytes.as_ref()))
    }

    /// The same in whatever order the members come.
    pub(crate) fn of_set(mut members: Vec<Self>) -> Self {
        members.sort_unstable();
        Self::of(Self::join(&members))
    }

    pub fn join(hashes: &[Self]) -> Vec<u8> {
        hashes.iter().flat_map(|hash| hash.0).collect()
    }

    /// The inverse of [`Self::join`].
    pub fn split(bytes: &[u8]) -> Vec<Self> {
        bytes.as_chunks().0.iter().copied().map(Self).collect()
    }
}

impl<const N: usize> Bytes<N> {
    pub(crate) const ZERO: Self = Self([0; N]);

    /// From bytes that are known to be this many. Others are cut or padded, and then match nothing.
    pub fn copied(bytes: impl AsRef<[u8]>) -> Self {
        Self(std::array::from_fn(|place| bytes.as_ref().get(place).copied().unwrap_or(0)))
    }
}

impl<const N: usize> FromStr for Bytes<N> {
    type Err = String;

    fn from_str(digits: &str) -> Result<Self, String> {
        let mut bytes = [0; N];
        let decoded = hex::decode_to_slice(digits.trim(), &mut bytes);
        decoded.map(|()| Self(bytes)).map_err(|_| format!("expected {} hex digits", 2 * N))
    }
}

impl<const N: usize> Serialize for Bytes<N> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de, const N: usize> Deserialize<'de> for Bytes<N> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}
