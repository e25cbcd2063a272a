//! The inputs and the knowledge, which share what the fixed blocks leave of the budget.

use std::{cmp::Reverse, sync::Arc};

use clew_json::{Json, Node};

use super::{
    Scene,
    listing::Listing,
    offer::Offer,
    piece::{Piece, Written, size},
    sheet::{Opening, Sheet},
};
use crate::{
    Redactor,
    fill::apportion,
    select::{Need, Selection},
    text::{head, printed},
};

const PACK_AND_INPUTS: [f64; 2] = [0.30, 0.70];
const MAX_SOURCES: usize = 8;

impl<'a> Scene<'a> {
    fn need(&self) -> Need<'a> {
        let item = self.state.plan_item(self.environment).map(|(_, item)| printed(item.node()));
        let task = self.state.result("task").and_then(Node::as_str).unwrap_or_default();
        let text = format!("{} {}", head(&item.unwrap_or_default(), 500), head(task, 1_500));
        self.tuned().need(&self.journal.setting.scope, text)
    }

    pub(super) fn offer(&self) -> Arc<Offer> {
        Offer::of(self.view, &self.need(), &self.redactor())
    }

    /// One line for each input and item that fits the step, shown or not.
    pub fn step_index(&self, redactor: &Redactor) -> String {
        let (shown, listed) = self.inputs(redactor);
        let Selection { required, skills, spare_skills, recommended, docs, .. } =
            self.view.select(&self.need());
        let choices = [required, skills, spare_skills, recommended, docs].into_iter().flatten();
        let knowledge = choices.map(|it| Piece::knowledge(&it, self.view, redactor));
        let pieces = shown.into_iter().chain(listed).chain(knowledge);
        pieces.fold(String::new(), |lines, piece| lines + piece.line()).trim_start().into()
    }

    /// `room` is `None` if the fixed blocks alone are past the budget.
    pub(super) fn write_pack(&self, sheet: &mut Sheet<'_>, offer: &Offer, room: Option<usize>) {
        let unknown = offer.unknown_skills.iter();
        sheet.warnings.extend(unknown.map(|name| format!("There is no skill `{name}`.")));
        let (mut inputs, by_reference) = self.inputs(sheet.redactor);
        let inputs_opening = (!inputs.is_empty()).then(|| sheet.open("inputs", "Inputs")).flatten();
        inputs.retain(|_| inputs_opening.is_some());
        let pack_opening = (offer.count() > 0).then(|| sheet.open("pack", "Knowledge")).flatten();
        let none = Offer::default();
        let offer = if pack_opening.is_some() { offer } else { &none };
        let count = inputs.len() + by_reference.len() + offer.count();
        if count == 0 {
            return;
        }
        sheet.redactions += offer.redactions;

        let listing = Listing::open(sheet, count);
        let room = room.and_then(|room| room.checked_sub(listing.least()));
        let lines = inputs.iter().chain(&by_reference).map(Piece::line).chain(offer.lines());
        let reserved = listing.reserve(room, lines);
        let openings = [&inputs_opening, &pack_opening].into_iter().flatten().map(Opening::len);
        let room = room.unwrap_or(0).saturating_sub(reserved + openings.sum::<usize>());
        let [for_pack, for_inputs] =
            apportion([offer.bytes(), size(&inputs)], PACK_AND_INPUTS, room);

        let inputs = Written::of([(&*inputs, for_inputs)]);
        let pack = offer.write(self.view, for_pack, self.tuned().split());
        for (opening, written) in [(inputs_opening, &inputs), (pack_opening, &pack)] {
            if let Some(opening) = opening.filter(|_| !written.text.is_empty()) {
                sheet.close_over(opening, &written.text);
                sheet.records.extend_from_slice(&written.records);
            }
        }

        let by_reference: Vec<_> =
            by_reference.iter().map(|it| it.mention("the node wants only its ref")).collect();
        let left_out = [&inputs.left_out, &by_reference, &pack.left_out].into_iter().flatten();
        let count = left_out.clone().count() + offer.spare_count;
        listing.write(sheet, left_out.chain(&offer.spare), count, reserved);
    }

    /// Those to show, the returned version first, and those only to list.
    fn inputs(&self, redactor: &Redactor) -> (Vec<Piece>, Vec<Piece>) {
        let (state, journal, node) = (self.state, self.journal, self.state.node_id());
        let result = |name: &str, title: &str, why: &str| {
            let value = state.result(name)?;
            let is_incomplete = value.get("incomplete") == Some(Node::Bool(true));
            let title = format!(
                "{title}{}",
                if is_incomplete { " (INCOMPLETE: its step reached a limit)" } else { "" }
            );
            let body = printed(redactor.json(state.marked(value).node()).node());
            Some(Piece::result(journal.artifact(name), title, why, journal.version_of(name), body))
        };
        let (mut shown, mut listed) = (Vec::new(), Vec::new());
        let is_back =
            journal.is_returned() && journal.visits.get(node).is_none_or(|it| it.count > 1);
        if is_back {
            let title = "Your earlier answer. Revise it as the decisions ask, and send it whole";
            shown.extend(result(node, title, "the work was sent back"));
        }
        if let Some(approval) = journal.returning_approval().filter(|_| shown.is_empty()) {
            shown.extend(result(approval, "The version that was returned", "a person returned it"));
        }
        let Some(guidance) = state.guidance() else { return (shown, listed) };
        if let Some((index, item)) = state.plan_item(self.environment) {
            let (title, body) = (
                format!("Item {} of the plan", index + 1),
                printed(redactor.json(state.marked(item.node()).node()).node()),
            );
            shown.push(Piece::result(
                "artifact:plan-item".into(),
                title,
                "the item in hand",
                None,
                body,
            ));
        }
        for input in guidance.inputs.iter().filter(|input| !(is_back && input.from() == node)) {
            let piece = result(input.from(), input.from(), "named by the node");
            if input.is_by_reference { listed.extend(piece) } else { shown.extend(piece) }
        }
        if !journal.sources.is_empty() {
            let (reference, title) =
                ("artifact:read-before".into(), "Read by earlier steps".into());
            shown.push(Piece::result(
                reference,
                title,
                "named in earlier results",
                None,
                self.read_before(),
            ));
        }
        (shown, listed)
    }

    fn read_before(&self) -> String {
        let mut sources: Vec<_> = self.journal.sources.iter().collect();
        sources.sort_by_key(|(_, count)| Reverse(**count));
        let paths: Vec<_> =
            sources.iter().take(MAX_SOURCES).map(|(path, _)| path.as_str()).collect();
        paths.join("\n")
    }

    /// What `artifact:NAME` holds now.
    pub fn artifact(&self, name: &str) -> Option<Json> {
        self.state.result(name).map(|value| self.state.marked(value)).or_else(|| match name {
            "plan-item" => self
                .state
                .plan_item(self.environment)
                .map(|(_, item)| self.state.marked(item.node())),
            "read-before" => Some(Node::String(&self.read_before()).into()),
            _ => None,
        })
    }
}
