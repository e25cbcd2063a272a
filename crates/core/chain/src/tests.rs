//! Honest histories verify, and each kind of tampering is found in its batch.

use clew_protocol::{TenantId, Timestamp};
use proptest::{collection::vec, prelude::*, sample::Index, test_runner::RngSeed};
use serde_json::{Value, json};

use crate::*;

/// For each batch, and for each record in it: whether retention has removed it.
type Shape = Vec<Vec<bool>>;

fn shapes() -> impl Strategy<Value = Shape> {
    vec(vec(prop::bool::weighted(0.3), 1..5), 1..5)
}

fn tenant() -> TenantId {
    "019b7000-0000-7000-8000-000000000001".parse().unwrap()
}

fn key(secret: u8) -> ChainKey {
    ChainKey::derive(tenant(), &[secret; 32]).unwrap()
}

fn noon() -> Timestamp {
    serde_json::from_value(json!("2026-12-01T12:00:00.000Z")).unwrap()
}

fn text(line: Line<Value>) -> String {
    serde_json::to_string(&line).unwrap()
}

fn record(name: impl ToString) -> String {
    text(Line::Record(json!({"kind": name.to_string()})))
}

struct Export {
    /// Each with the batch that it belongs to.
    lines: Vec<(i64, String)>,
    seals: Vec<Seal>,
}

impl Export {
    /// It has one record that is not sealed yet.
    fn of(shape: &[Vec<bool>], key: &ChainKey) -> Self {
        let (mut lines, mut seals) = (vec![(1, text(Line::Chain(key.header())))], Vec::new());
        for (removals, batch) in shape.iter().zip(1..) {
            let records: Vec<_> =
                (0..removals.len()).map(|n| record(format!("{batch}.{n}"))).collect();
            seals.push(key.seal(seals.last(), records.iter().map(Hash::of).collect(), noon()));
            for (record, is_removed) in records.into_iter().zip(removals) {
                let removal = || key.removal(batch, vec![Hash::of(&record)], noon());
                lines.push((
                    batch,
                    if *is_removed { text(Line::Removal(removal())) } else { record },
                ));
            }
            lines.push((batch, text(Line::Seal(*seals.last().unwrap()))));
        }
        let end = key.end(seals.last(), vec![Hash::of(record("newest"))], noon());
        lines.extend([(end.batch, record("newest")), (end.batch, text(Line::End(end)))]);
        Self { lines, seals }
    }

    /// Any line but the header: its place, and its batch.
    fn pick(&self, index: Index) -> (usize, i64) {
        let place = 1 + index.index(self.lines.len() - 1);
        (place, self.lines[place].0)
    }

    fn verify(&self, trust: Trust) -> Result<Report, Failure> {
        let mut verifier = Verifier::begin(self.lines[0].1.as_bytes(), trust)?;
        self.lines[1..].iter().try_for_each(|(_, line)| verifier.read(line.as_bytes()))?;
        verifier.finish()
    }

    fn flaw(&self, trust: Trust) -> Option<(i64, Flaw)> {
        match self.verify(trust) {
            Err(Failure::Tampered { batch, flaw }) => Some((batch, flaw)),
            _ => None,
        }
    }

    fn flawed_batch(&self) -> Option<i64> {
        self.flaw(Trust::default()).map(|(batch, _)| batch)
    }

    fn trust_in(&self, seal: usize) -> Trust {
        Trust { checkpoint: Some(key(1).checkpoint(self.seals[seal])), public_key: None }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 96,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn an_honest_history_verifies_against_any_of_its_checkpoints(shape in shapes(), seal: Index) {
        let export = Export::of(&shape, &key(1));
        let report = export.verify(export.trust_in(seal.index(shape.len()))).unwrap();
        let having = |state| shape.iter().flatten().filter(|&&it| it == state).count() as i64;
        prop_assert_eq!(
            (report.batches, report.records, report.removed, report.unsealed),
            (shape.len() as i64, having(false), having(true), 1)
        );
    }

    #[test]
    fn any_changed_character_is_found(shape in shapes(), line: Index, character: Index) {
        let mut export = Export::of(&shape, &key(1));
        let (place, batch) = export.pick(line);
        let line = &mut export.lines[place].1;
        let at = character.index(line.len());
        line.replace_range(at..=at, if line[at..].starts_with('1') { "2" } else { "1" });
        prop_assert_eq!(export.flawed_batch(), Some(batch));
    }

    #[test]
    fn any_removed_line_is_found(shape in shapes(), line: Index) {
        let mut export = Export::of(&shape, &key(1));
        let (place, batch) = export.pick(line);
        export.lines.remove(place);
        prop_assert_eq!(export.flawed_batch(), Some(batch));
    }

    #[test]
    fn any_inserted_record_is_found(shape in shapes(), line: Index) {
        let mut export = Export::of(&shape, &key(1));
        let (place, batch) = export.pick(line);
        export.lines.insert(place, (batch, record("forged")));
        prop_assert_eq!(export.flaw(Trust::default()), Some((batch, Flaw::Inserted)));
    }

    #[test]
    fn a_copy_of_any_line_is_found(shape in shapes(), original: Index, line: Index) {
        let mut export = Export::of(&shape, &key(1));
        let (copy, (place, _)) = (export.lines[export.pick(original).0].clone(), export.pick(line));
        export.lines.insert(place, copy);
        prop_assert!(export.flawed_batch().is_some());
    }

    #[test]
    fn an_export_that_breaks_off_does_not_verify(shape in shapes(), line: Index) {
        let mut export = Export::of(&shape, &key(1));
        let (place, batch) = export.pick(line);
        export.lines.truncate(place);
        prop_assert_eq!(export.flaw(Trust::default()), Some((batch, Flaw::Truncated)));
    }

    #[test]
    fn only_a_checkpoint_shows_a_removed_tail(shape in shapes(), kept: Index) {
        let (whole, kept) = (Export::of(&shape, &key(1)), kept.index(shape.len()));
        let cut = Export::of(&shape[..kept], &key(1));
        prop_assert!(cut.verify(Trust::default()).is_ok());
        let flaw = cut.flaw(whole.trust_in(shape.len() - 1));
        prop_assert_eq!(flaw, Some((kept as i64 + 1, Flaw::TailRemoved)));
    }

    #[test]
    fn only_a_checkpoint_shows_a_chain_that_was_sealed_again(mut shape in shapes(), batch: Index) {
        let trust = Export::of(&shape, &key(1)).trust_in(shape.len() - 1);
        batch.get_mut(&mut shape).push(false);
        let rewritten = Export::of(&shape, &key(1));
        prop_assert!(rewritten.verify(Trust::default()).is_ok());
        prop_assert_eq!(rewritten.flaw(trust), Some((shape.len() as i64, Flaw::Rewritten)));
    }
}

#[test]
fn only_the_key_can_excuse_a_removal_and_only_of_what_was_sealed() {
    let flaw_with = |removal| {
        let mut export = Export::of(&[vec![false]], &key(1));
        export.lines[1].1 = text(Line::Removal(removal));
        export.flaw(Trust::default()).map(|(_, flaw)| flaw)
    };
    let (sealed, changed) = (vec![Hash::of(record("1.0"))], vec![Hash::of(record("1.x"))]);
    assert_eq!(flaw_with(key(1).removal(1, sealed.clone(), noon())), None);
    assert_eq!(flaw_with(key(2).removal(1, sealed, noon())), Some(Flaw::RemovalForged));
    assert_eq!(flaw_with(key(1).removal(1, changed, noon())), Some(Flaw::Changed));
}

#[test]
fn a_chain_under_another_key_passes_only_if_no_key_is_known() {
    let (real, forged) = (Export::of(&[vec![false]], &key(1)), Export::of(&[vec![false]], &key(2)));
    let known_key = Trust { public_key: Some(key(1).public_key()), checkpoint: None };
    assert!(forged.verify(Trust::default()).is_ok());
    for trust in [known_key, real.trust_in(0)] {
        assert_eq!(forged.flaw(trust), Some((1, Flaw::WrongKey)));
    }
    assert_eq!(real.verify(forged.trust_in(0)), Err(Failure::ForgedCheckpoint));
}

#[test]
fn the_end_of_an_export_does_not_pass_for_a_seal() {
    let mut export = Export::of(&[], &key(1));
    export.lines[2].1 = export.lines[2].1.replace(r#""end""#, r#""seal""#);
    assert_eq!(export.flaw(Trust::default()), Some((1, Flaw::SealForged)));
}

#[test]
fn a_digest_depends_on_its_key() {
    assert_eq!(key(1).digest(b"yes"), key(1).digest(b"yes"));
    assert_ne!(key(1).digest(b"yes"), key(2).digest(b"yes"));
}
