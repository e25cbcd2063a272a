//! Keeps an answer within what clients take, and says how to get the rest.

mod abridge;

use std::num::NonZeroUsize;

use clew_protocol::{Problem, Result};
use clew_runtime::offload;
use serde_json::Value;

use self::abridge::abridge;

/// About 20,000 tokens. Clients refuse a result over about 25,000.
pub(crate) const MAX_ANSWER_BYTES: usize = 64_000;
/// This leaves room for the words that follow.
const PART_BYTES: usize = MAX_ANSWER_BYTES - 1_000;

/// How much of its answer a call wants.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Wanted {
    /// The call only reads, or is a replay the second time, so it can be made for each part.
    Part(Option<NonZeroUsize>),
    /// The call must not be made again.
    WhatFits,
}

pub(crate) async fn fitted(answer: String, wanted: Wanted) -> Result<String> {
    match answer.len() {
        ..=MAX_ANSWER_BYTES => Ok(answer),
        _ => offload(move || fit(answer, wanted)).await?,
    }
}

/// A long text is cut into parts. Long JSON stays JSON, with its longest values cut short, unless
/// a part of its whole text is asked for.
fn fit(answer: String, wanted: Wanted) -> Result<String> {
    // An agent may carry `part` over to its next step, which must not then look like a failure.
    if answer.len() <= MAX_ANSWER_BYTES {
        return Ok(answer);
    }
    let count = answer.len().div_ceil(PART_BYTES);
    let part = match wanted {
        Wanted::Part(Some(part)) => part.get(),
        _ => match abridged(&answer, wanted, count) {
            Some(json) => return Ok(json),
            None => 1,
        },
    };
    if part > count {
        return Err(Problem::invalid(format!("`part` is past the end: this answer has {count}.")));
    }
    let edge = |parts: usize| answer.floor_char_boundary(parts * PART_BYTES);
    let text = answer.get(edge(part - 1)..edge(part)).unwrap_or_default();
    let next = match wanted {
        Wanted::WhatFits => "The rest is left out.".into(),
        _ if part == count => "It is the last.".into(),
        _ => format!(
            "Read the rest before you act on it: repeat this call with `part: {}`. That changes \
             nothing.",
            part + 1
        ),
    };
    Ok(format!("{text}\n\n[This is part {part} of {count}. {next}]"))
}

/// `None` if the answer is no JSON object.
fn abridged(answer: &str, wanted: Wanted, count: usize) -> Option<String> {
    let mut json = Value::Object(serde_json::from_str(answer).ok()?);
    abridge(&mut json, PART_BYTES);
    let rest = match wanted {
        Wanted::Part(_) => format!(
            "For all of it, repeat this call with each `part` from 1 to {count}, and join the texts."
        ),
        Wanted::WhatFits => "The change was made in full. Read it back to see them whole.".into(),
    };
    let note = format!("This answer is too long, so values that say [cut] are not whole. {rest}");
    json.as_object_mut()?.shift_insert(0, "truncated".into(), note.into());
    Some(json.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_parts_of_an_answer_join_to_all_of_it() {
        let answer = "a🧶".repeat(40_000);
        let part = |number| fit(answer.clone(), Wanted::Part(NonZeroUsize::new(number)));
        let parts: Vec<_> = (1..=4).map(|number| part(number).unwrap()).collect();
        assert!(parts.iter().all(|part| part.len() <= MAX_ANSWER_BYTES));
        let texts = parts.iter().map(|part| part.rsplit_once("\n\n[This is part ").unwrap().0);
        assert_eq!(texts.collect::<String>(), answer);
        assert_eq!(part(0), part(1));
        assert!(part(5).is_err() && part(usize::MAX).is_err());
    }
}
