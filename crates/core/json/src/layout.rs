//! How a value lies in its buffer. It is only ever in memory, so any release may change it.
//!
//! | Value | Bytes |
//! |---|---|
//! | null, true, false | A tag |
//! | Number | Its digits, and a comma. Only a float has an `e`. |
//! | String | A header, and its text |
//! | Array, object | A header, and its items, or its keys and values in turn |
//!
//! A header is a tag and the count of the bytes that follow it, so any value is skipped at once.
//! That count is one byte if it is below [`LONG`], and else that byte and a [`Count`].
//! An array or object of more than [`STRIDE`] entries ends in an index and the count of its
//! entries. An array's index has the offset of every `STRIDE`th item, and an object's has that of
//! each key, in the keys' order.
//!
//! Counts are written with seven bits to a byte. That keeps the buffer valid UTF-8, so a string is
//! borrowed from it without being checked again.

pub(crate) const NULL: u8 = b'n';
pub(crate) const TRUE: u8 = b't';
pub(crate) const FALSE: u8 = b'f';
pub(crate) const STRING: u8 = b'"';
pub(crate) const ARRAY: u8 = b'[';
pub(crate) const OBJECT: u8 = b'{';
pub(crate) const INDEXED_ARRAY: u8 = b'A';
pub(crate) const INDEXED_OBJECT: u8 = b'O';
pub(crate) const END_OF_NUMBER: u8 = b',';

/// The most entries that a look-up walks past.
pub(crate) const STRIDE: usize = 16;
/// Enough for 32 GB.
pub(crate) const COUNT_BYTES: usize = 5;
pub(crate) const LONG: u8 = 0x7f;
pub(crate) const LONG_HEADER_BYTES: usize = 2 + COUNT_BYTES;

pub(crate) type Count = [u8; COUNT_BYTES];

pub(crate) fn write_count(count: usize) -> Count {
    std::array::from_fn(|place| (count >> (7 * place)) as u8 & 0x7f)
}

pub(crate) fn read_count(count: &Count) -> usize {
    count.iter().rev().fold(0, |sum, byte| sum << 7 | usize::from(*byte))
}

pub(crate) fn header(tag: u8, length: usize) -> impl Iterator<Item = u8> {
    let short = u8::try_from(length).ok().filter(|short| *short < LONG);
    let long = short.is_none().then(|| write_count(length));
    [tag, short.unwrap_or(LONG)].into_iter().chain(long.into_iter().flatten())
}

pub(crate) fn header_length(packed: &[u8]) -> usize {
    if packed.get(1) == Some(&LONG) { LONG_HEADER_BYTES } else { 2 }
}

/// The length of the value that `packed` begins with.
pub(crate) fn first_length(packed: &[u8]) -> Option<usize> {
    let (tag, rest) = packed.split_first()?;
    match *tag {
        NULL | TRUE | FALSE => Some(1),
        STRING | ARRAY | OBJECT | INDEXED_ARRAY | INDEXED_OBJECT => match rest.split_first()? {
            (&LONG, count) => Some(LONG_HEADER_BYTES + read_count(count.first_chunk()?)),
            (short, _) => Some(2 + usize::from(*short)),
        },
        _ => Some(rest.iter().position(|byte| *byte == END_OF_NUMBER)? + 2),
    }
}

/// Takes the first value off the front of `packed`.
pub(crate) fn take<'a>(packed: &mut &'a str) -> Option<&'a str> {
    let (first, rest) = packed.split_at_checked(first_length(packed.as_bytes())?)?;
    *packed = rest;
    Some(first)
}

/// What follows a value's header.
pub(crate) fn content(packed: &str) -> &str {
    packed.get(header_length(packed.as_bytes())..).unwrap_or_default()
}

/// An array or an object, taken apart.
pub(crate) struct Container<'a> {
    pub(crate) entries: &'a str,
    /// Offsets into `entries`.
    pub(crate) index: &'a [Count],
    /// `None` if there are so few that it has no index.
    pub(crate) count: Option<usize>,
}

impl<'a> Container<'a> {
    pub(crate) fn of(packed: &'a str) -> Self {
        let entries = content(packed);
        let indexed = || {
            let index_length: fn(usize) -> usize = match *packed.as_bytes().first()? {
                INDEXED_ARRAY => |count| count.div_ceil(STRIDE),
                INDEXED_OBJECT => |count| count,
                _ => return None,
            };
            let count = read_count(entries.as_bytes().last_chunk()?);
            let end = entries.len().checked_sub((index_length(count) + 1) * COUNT_BYTES)?;
            let (entries, tail) = entries.split_at_checked(end)?;
            let (_, index) = tail.as_bytes().as_chunks().0.split_last()?;
            Some(Self { entries, index, count: Some(count) })
        };
        indexed().unwrap_or(Self { entries, index: &[], count: None })
    }

    /// The entries from an offset of the index on.
    pub(crate) fn from(&self, offset: &Count) -> &'a str {
        self.entries.get(read_count(offset)..).unwrap_or_default()
    }
}
