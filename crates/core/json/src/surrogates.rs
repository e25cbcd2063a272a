//! Half an emoji. A client that cuts text by UTF-16 units sends one, which no Rust string can hold.

use std::borrow::Cow;

const ESCAPE_BYTES: usize = r"\uD83C".len();

/// JSON text with `\uFFFD` for each escape of a lone surrogate. All else keeps its place.
pub fn mend_surrogates(json: &str) -> Cow<'_, str> {
    let (mut mended, mut at) = (Cow::Borrowed(json), 0);
    while let Some(found) = json.get(at..).and_then(|rest| rest.find('\\')) {
        at += found;
        at += match (unit(json, at), unit(json, at + ESCAPE_BYTES)) {
            (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => 2 * ESCAPE_BYTES,
            (Some(0xD800..=0xDFFF), _) => {
                mended.to_mut().replace_range(at..at + ESCAPE_BYTES, r"\uFFFD");
                ESCAPE_BYTES
            }
            // The second of two backslashes begins no escape.
            _ => 1 + usize::from(json.as_bytes().get(at + 1) == Some(&b'\\')),
        };
    }
    mended
}

fn unit(json: &str, at: usize) -> Option<u16> {
    let digits = json.get(at..at + ESCAPE_BYTES)?.strip_prefix(r"\u")?;
    u16::from_str_radix(digits, 16).ok()
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_utf_16_is_read_as_a_lossy_decoder_reads_it(
            units in prop::collection::vec(
                prop::sample::select(vec![0xD83C_u16, 0xDF5E, 0xDBFF, 0xDC00, 0x5C, 0x75, 0x436]),
                0..12,
            ),
        ) {
            let spell = |unit: &u16| match unit {
                0x5C => r"\\".to_owned(),
                0x75 => "u".to_owned(),
                0x436 => "ж".to_owned(),
                _ => format!(r"\u{unit:04x}"),
            };
            let json = format!("\"{}\"", String::from_iter(units.iter().map(spell)));
            let read: String = serde_json::from_str(&mend_surrogates(&json)).unwrap();
            prop_assert_eq!(read, String::from_utf16_lossy(&units));
        }
    }

    #[test]
    fn what_only_looks_like_half_an_emoji_stays() {
        for json in [r#""\\ud83c""#, r#""\ud83"#, r#""\ж""#, "\\"] {
            assert_eq!(mend_surrogates(json), json);
        }
    }
}
