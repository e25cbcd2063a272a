use clew_protocol::{Ask, AttemptId, EntryOutcome, Layer, Section, Shown, Trailer};
use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

use super::*;

const RUN: &str = "01900000-0000-7000-8000-000000000001";

fn text_of(receipt: &str, is_open: bool) -> String {
    let id = AttemptId::presented_at(1);
    let (outcome, errors) = (EntryOutcome::Accepted, Vec::new());
    let open = OpenAttempt { id, node_id: "work".into(), outcome, errors, advice: None };
    let (run, content) = (RUN.parse().unwrap(), stored(receipt).unwrap());
    let text = Presentation { run, open: is_open.then_some(open), content }.to_string();
    text.replace(RUN, "RUN").replace(&id.to_string(), "ATTEMPT")
}

/// Receipts like these are in users' databases. If this fails, their replays have changed: put the
/// words back, and add a `Wording` instead.
#[test]
fn a_stored_receipt_keeps_its_words() {
    let refused = r#"{"wording": "v1", "notifications": [{"text": "N", "status": "sent"}],
        "ask": {"answer": {"directive": "D", "criteria": "C", "schema": "{}",
                           "refused": {"expected": ["a", "b"], "input": "I", "errors": ["E"]}}},
        "sections": [{"id": "s", "layer": "context", "text": "\n\nS"}],
        "trailer": {"children": [["RUN"], 2], "reminder": "R", "teleports": [["t", "H"]]}}"#;
    let waiting = r#"{"wording": "v1", "ask": {"wait": {"directive": "D", "criteria": "C"}}}"#;
    let failed = r#"{"wording": "v1", "ask": {"retry": {"node": "n", "failure": "F"}}}"#;
    let complete = r#"{"wording": "v1", "notifications": [{"text": "N", "status": "sent"}],
        "ask": {"conclude": {"next_actions": ["A", "B"], "live_parent": "RUN"}}}"#;
    let ended_badly = r#"{"wording": "v1",
        "ask": {"fail": {"node": "n", "next_actions": ["A"], "live_parent": null}}}"#;
    let texts =
        [(refused, true), (waiting, true), (failed, true), (complete, false), (ended_badly, false)]
            .map(|(receipt, is_open)| text_of(&receipt.replace("RUN", RUN), is_open));
    let start = Shown::StartRefused(start_refusal(br#"{"wording": "v1", "reason": "W"}"#).unwrap());
    assert_eq!(format!("{}\n=====\n{start}\n", texts.join("\n=====\n")), include_str!("v1.txt"));
}

#[test]
fn a_refused_start_that_was_stored_as_text_has_its_words_and_its_reason() {
    let text = "START_PRECONDITION_CHANGED: No\n\nchannel.\n\nOlder advice.";
    let shown = Shown::StartRefused(start_refusal(text.as_bytes()).unwrap());
    assert_eq!(shown.to_string(), text);
    assert_eq!(shown.into_fields().unwrap_err().message, "No\n\nchannel.");
}

fn step(directive: &str, sections: &[String], reminder: &str) -> Content {
    let section =
        |text: &String| Section { id: "s".into(), layer: Layer::Context, text: text.clone() };
    Content {
        ask: Ask::Wait { directive: directive.into(), criteria: "Done".into() },
        sections: sections.iter().map(section).collect(),
        trailer: Trailer { reminder: Some(reminder.into()), ..Trailer::default() },
        ..Content::default()
    }
}

#[test]
fn a_text_is_stored_once_and_a_receipt_that_has_lost_it_is_not_read() {
    let (mut kept, long) = (KeptTexts::default(), "x".repeat(48_000));
    let content = step("Work", std::slice::from_ref(&long), &long);
    assert!(kept.receipt(&content, 1).unwrap().len() > 96_000);
    let second = kept.receipt(&content, 2).unwrap();
    assert!(second.len() < 200, "{}", second.len());
    assert_eq!(resolve(stored(second).unwrap(), &HashMap::new()), None);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(16), cases: 64, ..ProptestConfig::default() })]

    #[test]
    fn a_receipt_has_the_bytes_that_its_dictionary_expects(
        texts in vec(r#"(?s)([a-z ]{0,70}([\x00-\x1f"\\]|.)?){0,20}"#, 3),
    ) {
        let content = step(&texts[0], &texts[1..], &texts[2]);
        prop_assert_eq!(to_json(&content).unwrap(), clew_protocol::to_store(&content).unwrap());
    }

    /// With more texts than are remembered, and with engines that start afresh.
    #[test]
    fn every_receipt_reads_as_it_was_written(
        steps in vec((0..4_usize, vec(0..3_usize, 0..40), prop::bool::weighted(0.1)), 1..20),
    ) {
        let text = |number: usize| format!("{{\"as\": {number}}}\0").repeat(1 + 10 * number);
        let (mut kept, mut rows) = (KeptTexts::default(), HashMap::new());
        for ((directive, sections, is_cold), sequence) in steps.into_iter().zip(1..) {
            if is_cold {
                kept = KeptTexts::default();
            }
            let content = step(&text(directive), &Vec::from_iter(sections.into_iter().map(text)), &text(2));
            let receipt: Value = stored(kept.receipt(&content, sequence).unwrap()).unwrap();
            let read = resolve(receipt.clone(), &rows).unwrap();
            prop_assert_eq!(serde_json::from_value::<Content>(read).unwrap(), content);
            rows.insert(sequence, receipt);
        }
    }
}
