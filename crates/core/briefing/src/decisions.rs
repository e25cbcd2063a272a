//! Why a step came back, and what people have said.

use clew_protocol::{Code, Decider, DecisionEntry, DecisionKind, Problem, Result, Timestamp};

use crate::{Journal, text::one_line};

const MAX_TEXT_CHARS: usize = 2_000;
/// Decisions are never clipped, so there is a limit to taking them. People and the agent each have
/// their own, so that an agent cannot use up the people's.
const MAX_NOTE_BYTES: usize = 16 * 1024;
const MAX_NOTES: usize = 40;
const MAX_RETURNS: usize = 10;

pub(crate) fn is_binding(decision: &DecisionEntry) -> bool {
    matches!(decision.actor, Decider::Person(_))
}

/// The notes and rules of people, oldest first.
pub fn binding_notes(decisions: &[DecisionEntry]) -> impl Iterator<Item = &DecisionEntry> {
    decisions.iter().filter(|decision| decision.node.is_none() && is_binding(decision))
}

/// As a list, the binding ones first. Each text is quoted, so none can pose as another entry.
pub fn describe<'a>(decisions: impl IntoIterator<Item = &'a DecisionEntry>) -> String {
    let mut decisions: Vec<_> = decisions.into_iter().collect();
    decisions.sort_by_key(|decision| !is_binding(decision));
    let entry = |DecisionEntry { kind, actor, text, node, artifact, .. }: &DecisionEntry| {
        let what = match kind {
            DecisionKind::Returned => "Returned",
            DecisionKind::LoopReason => "Sent back",
            DecisionKind::Rule => "Rule",
            DecisionKind::ApprovalComment => "Approved with a comment",
            DecisionKind::Note => "Note",
            DecisionKind::Withdrawn => "Withdrawn, so that this holds no longer",
        };
        let who = match (actor, kind) {
            (Decider::Person(name), _) => format!("BINDING, from {}", one_line(name, 100)),
            (Decider::Agent, DecisionKind::LoopReason) => "by the agent's own finding".into(),
            (Decider::Agent, _) => "the agent's retelling, not binding".into(),
            (Decider::Server, _) => "by Clew's check".into(),
        };
        let at = node.as_ref().map_or(String::new(), |node| format!(" at `{node}`"));
        let about = artifact.as_ref().map_or(String::new(), |it| format!(", about `{it}`"));
        let lines = text.split(['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}']);
        let quoted: String = lines.map(|line| format!("\n  > {line}")).collect();
        format!("- {what}{at} ({who}){about}:{quoted}")
    };
    decisions.into_iter().map(entry).collect::<Vec<_>>().join("\n")
}

fn withdrawal(note: DecisionEntry, by: String, at: Timestamp) -> DecisionEntry {
    DecisionEntry { kind: DecisionKind::Withdrawn, actor: Decider::Person(by), at, ..note }
}

impl Journal {
    pub fn decisions(&self) -> &[DecisionEntry] {
        &self.decisions
    }

    /// Records that a step has shown all that people have said so far.
    pub fn mark_notes_shown(&mut self) {
        self.decisions.retain(|decision| decision.kind != DecisionKind::Withdrawn);
        self.notes_shown = binding_notes(&self.decisions).count();
        self.unshown_at.clear();
    }

    /// What people have said that no step has shown, for the end of a run: no step will follow.
    pub fn parting_notes(&self) -> Option<String> {
        let is_unshown =
            |it: &&DecisionEntry| it.node.as_ref().is_some_and(|at| self.unshown_at.contains(at));
        let notes = binding_notes(&self.decisions).skip(self.notes_shown);
        let unshown = describe(notes.chain(self.decisions.iter().filter(is_unshown)));
        let title = "## Decisions that came during the last step";
        let advice = "They hold for the work that you have just done. Act on them, or tell the \
                      person what is left.";
        (!unshown.is_empty()).then(|| format!("\n\n{title}\n\n{advice}\n\n{unshown}"))
    }

    /// Adds a note or a rule, which stands for the rest of the run. Its text has been redacted.
    pub fn note(&mut self, mut decision: DecisionEntry) -> Result<DecisionEntry> {
        decision.text = decision.text.trim().replace("\r\n", "\n");
        if decision.text.is_empty() {
            return Err(Problem::invalid("`text` is blank. Say what was decided."));
        }
        Problem::check_length("text", &decision.text, MAX_TEXT_CHARS)?;
        let is_alike =
            |it: &&DecisionEntry| it.node.is_none() && is_binding(it) == is_binding(&decision);
        let stands = |it: &&DecisionEntry| it.kind != DecisionKind::Withdrawn;
        let alike: Vec<_> = self.decisions.iter().filter(is_alike).filter(stands).collect();
        if alike.iter().any(|it| (it.kind, &it.text) == (decision.kind, &decision.text)) {
            return Ok(decision);
        }
        let bytes = alike.iter().map(|it| it.text.len()).sum::<usize>() + decision.text.len();
        if alike.len() >= MAX_NOTES || bytes > MAX_NOTE_BYTES {
            let message = format!(
                "A run takes {MAX_NOTES} notes and rules, of 16 KiB in all, and every step is given \
                 them whole. Put longer guidance in a document."
            );
            return Err(Problem::new(Code::LimitExceeded, message));
        }
        self.decisions.push(decision.clone());
        Ok(decision)
    }

    /// Takes back a person's note or rule. Its agent may have read it, so it is told.
    pub fn withdraw(
        &mut self,
        made_at: Timestamp,
        by: String,
        now: Timestamp,
    ) -> Result<DecisionEntry> {
        let is_it = |it: &DecisionEntry| it.at == made_at && it.kind != DecisionKind::Withdrawn;
        let gone = || Problem::new(Code::NotFound, "This note has been withdrawn already.");
        let found = binding_notes(&self.decisions).enumerate().find(|(_, it)| is_it(it));
        let (place, note) = found.map(|(place, it)| (place, it.clone())).ok_or_else(gone)?;
        self.decisions.retain(|it| *it != note);
        // Past the limit, adding and withdrawing within one step would grow the journal for ever.
        if place < self.notes_shown {
            self.notes_shown -= 1;
        } else if binding_notes(&self.decisions).count() >= MAX_NOTES {
            return Ok(withdrawal(note, by, now));
        }
        let withdrawal = withdrawal(note, by, now);
        self.decisions.push(withdrawal.clone());
        Ok(withdrawal)
    }

    /// Replaces all that was decided at `node` the last time that the run passed it.
    pub fn decide_at(&mut self, node: &str, decisions: impl IntoIterator<Item = DecisionEntry>) {
        self.decisions.retain(|decision| decision.node.as_deref() != Some(node));
        let at_node = |decision| DecisionEntry { node: Some(node.into()), ..decision };
        for decision in decisions.into_iter().map(at_node) {
            if is_binding(&decision) {
                self.unshown_at.insert(node.into());
            }
            self.decisions.push(decision);
        }
    }

    /// Adds a return at an approval. The earlier returns stand too, until it is approved.
    pub fn return_at(&mut self, node: &str, returns: impl IntoIterator<Item = DecisionEntry>) {
        let is_earlier = |it: &&DecisionEntry| {
            it.kind == DecisionKind::Returned && it.node.as_deref() == Some(node)
        };
        let mut all: Vec<_> =
            self.decisions.iter().filter(is_earlier).cloned().chain(returns).collect();
        all.drain(..all.len().saturating_sub(MAX_RETURNS));
        self.decide_at(node, all);
    }

    /// The approval that has last returned work, if it has not been passed since.
    pub(crate) fn returning_approval(&self) -> Option<&str> {
        self.decisions.iter().rfind(|it| it.kind == DecisionKind::Returned)?.node.as_deref()
    }

    /// Whether work has been sent back, and has not passed since.
    pub(crate) fn is_returned(&self) -> bool {
        let mut kinds = self.decisions.iter().map(|decision| decision.kind);
        kinds.any(|kind| matches!(kind, DecisionKind::Returned | DecisionKind::LoopReason))
    }
}
