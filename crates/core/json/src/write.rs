//! Writing what holds packed values as compact JSON.

use std::io;

use serde::Serialize;
use serde_json::{
    Serializer,
    ser::{CompactFormatter, Formatter},
};

/// People read the shorter texts, and would not know their `100.0` as `1e2`.
const LONG_BYTES: usize = 32 * 1024;

/// `room` is about its length, so that a long text is not copied as it grows. The text is empty if
/// a map has a key that is no string.
pub fn to_bytes(value: &impl Serialize, room: usize) -> Vec<u8> {
    let mut text = Vec::with_capacity(room);
    let floats = Floats { are_shortest: room > LONG_BYTES };
    let written = value.serialize(&mut Serializer::with_formatter(&mut text, floats));
    written.map_or_else(|_| Vec::new(), |()| text)
}

/// serde_json spells `1e15` out, which would make an answer four times as long as it was sent.
struct Floats {
    are_shortest: bool,
}

impl Formatter for Floats {
    fn write_f64<W: io::Write + ?Sized>(&mut self, out: &mut W, float: f64) -> io::Result<()> {
        if !self.are_shortest {
            return CompactFormatter.write_f64(out, float);
        }
        let (mut usual, scientific) = (Vec::new(), format!("{float:e}").into_bytes());
        CompactFormatter.write_f64(&mut usual, float)?;
        out.write_all(if scientific.len() < usual.len() { &scientific } else { &usual })
    }
}
