//! The inputs and the knowledge, which share what the fixed blocks leave of the budget.

use std::cmp::Reverse;

use clew_json::{Json, Node};

use super::{
    Scene,
    listing::Listing,
    piece::Piece,
    sheet::{Opening, Sheet},
};
use crate::{
    Redactor,
    fill::{apportion, fill},
    select::{Choice, Selection},
    text::{head, printed},
};

const PACK_AND_INPUTS: [f64; 2] = [0.30, 0.70];
/// How many of each get a share. More would only cut the best ones short.
const MAX_REQUIRED: usize = 100;
const MAX_RECOMMENDED: usize = 20;
const MAX_DOCS: usize = 8;
const MAX_SOURCES: usize = 8;
const NO_ROOM: &str = "the budget had no room";

type LeftOut<'a> = Vec<(Piece<'a>, &'static str)>;

impl<'a> Scene<'a> {
    pub(super) fn selection(&self) -> Selection<'a> {
        let item = self.state.plan_item(self.environment).map(|(_, item)| printed(item.node()));
        let task = self.state.result("task").and_then(Node::as_str).unwrap_or_default();
        let text = format!("{} {}", head(&item.unwrap_or_default(), 500), head(task, 1_500));
        self.view.select(&self.tuned().need(&self.journal.setting.scope, &text))
    }

    /// One line for each input and item that fits the step, shown or not.
    pub fn step_index(&self, redactor: &Redactor) -> String {
        let ((shown, listed), selection) = (self.inputs(redactor), self.selection());
        let knowledge = all_of(&selection).map(|it| Piece::knowledge(it, self.view, redactor));
        let pieces = shown.into_iter().chain(listed).chain(knowledge);
        pieces.fold(String::new(), |lines, piece| lines + piece.line()).trim_start().into()
    }

    /// `room` is `None` if the fixed blocks alone are past the budget.
    pub(super) fn write_pack(
        &self,
        sheet: &mut Sheet<'_>,
        selection: &Selection<'a>,
        room: Option<usize>,
    ) {
        let redactor = sheet.redactor;
        let unknown = selection.unknown_skills.iter();
        sheet.warnings.extend(unknown.map(|name| format!("There is no skill `{name}`.")));
        let (mut inputs, by_reference) = self.inputs(redactor);
        let inputs_opening = (!inputs.is_empty()).then(|| sheet.open("inputs", "Inputs")).flatten();
        inputs.retain(|_| inputs_opening.is_some());
        let has_knowledge = all_of(selection).next().is_some();
        let pack_opening = has_knowledge.then(|| sheet.open("pack", "Knowledge")).flatten();
        let none = Selection::default();
        let selection = if pack_opening.is_some() { selection } else { &none };
        let count = inputs.len() + by_reference.len() + selection.len();
        if count == 0 {
            return;
        }

        let piece = |choice: &Choice<'a>| Piece::knowledge(choice, self.view, redactor);
        let listing = Listing::open(sheet, count);
        let room = room.and_then(|room| room.checked_sub(listing.least()));
        // Its own redactor, since what is only measured is not sent.
        let measuring = self.redactor();
        let measured = all_of(selection).map(|it| Piece::knowledge(it, self.view, &measuring));
        let reserved =
            listing.reserve(room, inputs.iter().chain(&by_reference).cloned().chain(measured));
        let openings = [&inputs_opening, &pack_opening].into_iter().flatten().map(Opening::len);
        let room = room.unwrap_or(0).saturating_sub(reserved + openings.sum::<usize>());

        let best = |choices: &[Choice<'a>], most| choices.iter().take(most).map(piece).collect();
        let groups: [Vec<_>; 4] = [
            best(&selection.required, MAX_REQUIRED),
            best(&selection.skills, usize::MAX),
            best(&selection.recommended, MAX_RECOMMENDED),
            best(&selection.docs, MAX_DOCS),
        ];
        let [required, skills, recommended, docs] = groups.each_ref().map(|it| size(it));
        let needs = [skills, required + recommended, docs];
        let [for_pack, for_inputs] =
            apportion([needs.iter().sum(), size(&inputs)], PACK_AND_INPUTS, room);
        let [for_skills, for_standards, for_docs] =
            apportion(needs, self.tuned().split(), for_pack);
        let rooms = [for_standards, for_skills, for_standards.saturating_sub(required), for_docs];

        let mut left_out = LeftOut::new();
        write(sheet, inputs_opening, [(inputs, for_inputs)], &mut left_out);
        left_out
            .extend(by_reference.into_iter().map(|piece| (piece, "the node wants only its ref")));
        write(sheet, pack_opening, groups.into_iter().zip(rooms), &mut left_out);

        let spare = [
            (past(&selection.required, MAX_REQUIRED), NO_ROOM),
            (past(&selection.spare_skills, 0), "past maxSkills"),
            (past(&selection.recommended, MAX_RECOMMENDED), "others rank higher"),
            (past(&selection.docs, MAX_DOCS), "others rank higher"),
        ];
        let count = left_out.len() + spare.iter().map(|(choices, _)| choices.len()).sum::<usize>();
        let spare = spare
            .into_iter()
            .flat_map(|(choices, why)| choices.iter().map(move |it| (piece(it), why)));
        listing.write(sheet, left_out.into_iter().chain(spare), count, reserved);
    }

    /// Those to show, the returned version first, and those only to list.
    fn inputs(&self, redactor: &Redactor) -> (Vec<Piece<'a>>, Vec<Piece<'a>>) {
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

/// In order of precedence.
fn all_of<'s, 'a>(selection: &'s Selection<'a>) -> impl Iterator<Item = &'s Choice<'a>> {
    let Selection { required, skills, spare_skills, recommended, docs, .. } = selection;
    [required, skills, spare_skills, recommended, docs].into_iter().flatten()
}

fn past<T>(items: &[T], count: usize) -> &[T] {
    items.get(count..).unwrap_or_default()
}

fn size(pieces: &[Piece<'_>]) -> usize {
    pieces.iter().map(Piece::len).sum()
}

/// Writes a block from groups of pieces, each group within its own room.
fn write<'a>(
    sheet: &mut Sheet<'_>,
    opening: Option<Opening>,
    groups: impl IntoIterator<Item = (Vec<Piece<'a>>, usize)>,
    left_out: &mut LeftOut<'a>,
) {
    let (mut data, mut records) = (String::new(), Vec::new());
    for (pieces, room) in groups {
        let shares = fill(&pieces.iter().map(Piece::len).collect::<Vec<_>>(), room);
        data.reserve(shares.iter().sum());
        for (piece, share) in pieces.into_iter().zip(shares) {
            match piece.write(share, &mut data) {
                Some(record) => records.push(record),
                None => left_out.push((piece, NO_ROOM)),
            }
        }
    }
    if let Some(opening) = opening.filter(|_| !data.is_empty()) {
        sheet.close_over(opening, &data);
        sheet.records.extend(records);
    }
}
