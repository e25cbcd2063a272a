//! Shortens JSON by cutting its longest values, so that the short ones all survive.

use serde_json::Value;

/// No value is given less than this, which is enough for the mark of a cut and a little text.
const LEAST_BYTES: usize = 200;
const MARK_BYTES: usize = 60;

/// Afterwards the value takes at most `room` bytes as compact JSON. `room` is at least
/// [`LEAST_BYTES`].
pub(super) fn abridge(value: &mut Value, room: usize) {
    if size(value) <= room {
        return;
    }
    let room = room.saturating_sub(MARK_BYTES);
    match value {
        Value::String(text) => {
            let (whole, mut used) = (text.len(), 0);
            let end = text.char_indices().find(|(_, letter)| {
                used += escaped_len(*letter);
                used > room
            });
            text.truncate(end.map_or(whole, |(end, _)| end));
            text.push_str(&format!("… [cut] of {whole} bytes"));
        }
        Value::Array(items) => {
            let left_out = items.len() - share_out(items.iter_mut().map(|item| (0, item)), room);
            items.truncate(items.len() - left_out);
            items.extend((left_out > 0).then(|| format!("[cut] {left_out} more").into()));
        }
        Value::Object(fields) => {
            let key_len = |key: &str| key.chars().map(escaped_len).sum::<usize>() + 3;
            let kept = share_out(fields.iter_mut().map(|(key, field)| (key_len(key), field)), room);
            let left_out = fields.len() - kept;
            *fields = std::mem::take(fields).into_iter().take(kept).collect();
            fields.extend(
                (left_out > 0).then(|| ("[cut]".into(), format!("{left_out} more").into())),
            );
        }
        _ => {}
    }
}

/// Gives each value an equal share of the room, and what the small ones leave to the large. Each
/// comes with the bytes of its key. Returns how many of the leading ones there is room for.
fn share_out<'a>(values: impl Iterator<Item = (usize, &'a mut Value)>, mut room: usize) -> usize {
    let (mut kept, mut reserved) = (Vec::new(), 0);
    for (key_bytes, value) in values {
        let (size, overhead) = (size(value), key_bytes + 1);
        reserved += size.min(LEAST_BYTES);
        if reserved + overhead > room {
            break;
        }
        room -= overhead;
        kept.push((size, value));
    }
    kept.sort_by_key(|(size, _)| *size);
    let count = kept.len();
    for (done, (size, value)) in kept.into_iter().enumerate() {
        let share = size.min(room / (count - done));
        abridge(value, share);
        room -= share;
    }
    count
}

fn size(value: &Value) -> usize {
    value.to_string().len()
}

/// At least what JSON needs for it.
fn escaped_len(letter: char) -> usize {
    match letter {
        '"' | '\\' | '\n' | '\r' | '\t' => 2,
        '\0'..' ' => 6,
        _ => letter.len_utf8(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection, prelude::*, test_runner::RngSeed};
    use serde_json::json;

    use super::*;

    #[test]
    fn short_values_survive_beside_a_long_one() {
        let mut value = json!({"context": {"big": "x".repeat(9_000), "count": 3}, "revision": 7});
        abridge(&mut value, 1_000);
        assert_eq!((&value["revision"], &value["context"]["count"]), (&json!(7), &json!(3)));
        assert!(value["context"]["big"].as_str().unwrap().ends_with("x… [cut] of 9000 bytes"));
    }

    fn any_json() -> impl Strategy<Value = Value> {
        let text = || (any::<char>(), 0..400_usize).prop_map(|(c, n)| c.to_string().repeat(n));
        let leaf = prop_oneof![any::<i64>().prop_map(Value::from), text().prop_map(Value::from)];
        leaf.prop_recursive(4, 64, 12, move |inner| {
            prop_oneof![
                collection::vec(inner.clone(), 0..12).prop_map(Value::from),
                collection::vec((text(), inner), 0..12).prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(128) })]

        #[test]
        fn anything_comes_to_fit(mut value in any_json(), room in LEAST_BYTES..4_000) {
            let before = value.clone();
            abridge(&mut value, room);
            prop_assert!(size(&value) <= room);
            prop_assert_eq!(value == before, size(&before) <= room);
        }
    }
}
