//! The knowledge that a task is offered, and the text that it makes in a given room.
//!
//! Neither depends on the run unless it has a secret, so a shelf keeps the latest of both.

use std::sync::Arc;

use super::{
    listing,
    piece::{Mention, NO_ROOM, Piece, Written, size},
    recent::Recent,
};
use crate::{
    Entry, Redactor, View,
    fill::apportion,
    select::{Choice, Need, Selection},
    text::sha256,
};

/// How many of each get a share. More would only cut the best ones short.
const MAX_REQUIRED: usize = 100;
const MAX_RECOMMENDED: usize = 20;
const MAX_DOCS: usize = 8;
const MAX_COMMANDS: usize = 20;
const OUTRANKED: &str = "others rank higher";

/// A shelf keeps an offer and a text for each so many bytes of its items. Little is gained for few.
const SHELF_BYTES_FOR_EACH: usize = 256 * 1024;
const MOST_KEPT: usize = 64;
const LONGEST_KEPT: usize = 64 * 1024;
/// About what a full offer takes, with such a text and its records.
const BYTES_OF_EACH: usize = 160 * 1024;

/// A digest of the reader and the need.
type Key = Arc<str>;
/// For each of an offer's groups.
type Rooms = [usize; 4];

#[derive(Debug)]
pub(crate) struct Offers {
    offers: Recent<Key, Offer>,
    texts: Recent<(Key, Rooms), Written>,
}

impl Offers {
    pub(crate) fn for_shelf_of(bytes: usize) -> Self {
        let count = (bytes / SHELF_BYTES_FOR_EACH).min(MOST_KEPT);
        Self { offers: Recent::new(count), texts: Recent::new(count) }
    }

    /// When it is full.
    pub(crate) fn bytes(&self) -> usize {
        self.offers.capacity() * BYTES_OF_EACH
    }
}

#[derive(Debug, Default)]
pub(super) struct Offer {
    /// `None` if it is one run's own.
    key: Option<Key>,
    /// What gets a share: required standards, skills, recommended standards and documents.
    groups: [Vec<Piece>; 4],
    /// Of the rest, one more than a list could name.
    pub(super) spare: Vec<Mention>,
    pub(super) spare_count: usize,
    pub(super) unknown_skills: Vec<String>,
    /// The standards whose check is a command.
    pub(super) with_commands: Vec<Arc<Entry>>,
    /// In its groups.
    pub(super) redactions: usize,
}

impl Offer {
    /// `redactor` must be new, since its count tells whether other runs may be given the same.
    pub(super) fn of(view: View<'_>, need: &Need<'_>, redactor: &Redactor) -> Arc<Self> {
        let kept = &view.shelf.offers.offers;
        let key = serde_json::to_string(&(view, need)).ok().map(|it| Key::from(sha256(&it)));
        if let Some(offer) = key.as_ref().and_then(|key| kept.get(key)) {
            return offer;
        }
        let offer = Self::new(view.select(need), view, redactor);
        let offer = Arc::new(Self { key: key.filter(|_| redactor.count() == 0), ..offer });
        offer.key.iter().for_each(|key| kept.insert(Arc::clone(key), Arc::clone(&offer)));
        offer
    }

    fn new(selection: Selection<'_>, view: View<'_>, redactor: &Redactor) -> Self {
        let Selection { required, skills, spare_skills, recommended, docs, unknown_skills } =
            selection;
        let standards = required.iter().chain(&recommended).map(|choice| choice.shelved);
        let with_commands = standards.filter(|it| it.has_command).map(|it| Arc::clone(&it.entry));
        let (required, more_required) = split(&required, MAX_REQUIRED);
        let (recommended, more_recommended) = split(&recommended, MAX_RECOMMENDED);
        let (docs, more_docs) = split(&docs, MAX_DOCS);

        let piece = |choice| Piece::knowledge(choice, view, redactor);
        let groups =
            [required, &skills, recommended, docs].map(|all| all.iter().map(piece).collect());
        let redactions = redactor.count();
        let spare = [
            (more_required, NO_ROOM),
            (&spare_skills, "past maxSkills"),
            (more_recommended, OUTRANKED),
            (more_docs, OUTRANKED),
        ];
        let mention = |choice, why| {
            let before = redactor.count();
            let mut mention = piece(choice).mention(why);
            mention.redactions = redactor.count() - before;
            mention
        };
        let mentions = spare.iter().flat_map(|(all, why)| all.iter().map(|it| mention(it, why)));
        Self {
            key: None,
            groups,
            spare: listing::first(mentions),
            spare_count: spare.iter().map(|(choices, _)| choices.len()).sum(),
            unknown_skills,
            with_commands: with_commands.take(MAX_COMMANDS).collect(),
            redactions,
        }
    }

    pub(super) fn count(&self) -> usize {
        self.groups.iter().map(Vec::len).sum::<usize>() + self.spare_count
    }

    /// Of all that gets a share, if it were shown whole.
    pub(super) fn bytes(&self) -> usize {
        self.groups.iter().map(|group| size(group)).sum()
    }

    /// What a list would have, if it named as much of the offer as it can.
    pub(super) fn lines(&self) -> impl Iterator<Item = &str> {
        self.groups.iter().flatten().map(Piece::line).chain(self.spare.iter().map(Mention::line))
    }

    /// `parts` are those of the skills, the standards and the documents.
    pub(super) fn write(&self, view: View<'_>, room: usize, parts: [f64; 3]) -> Arc<Written> {
        let [required, skills, recommended, docs] = self.groups.each_ref().map(|it| size(it));
        let room = if room < self.bytes() { rounded(room) } else { room };
        let [for_skills, for_standards, for_docs] =
            apportion([skills, required + recommended, docs], parts, room);
        let rooms = [for_standards, for_skills, for_standards.saturating_sub(required), for_docs];

        let (kept, key) = (&view.shelf.offers.texts, self.key.clone().map(|key| (key, rooms)));
        if let Some(written) = key.as_ref().and_then(|key| kept.get(key)) {
            return written;
        }
        let written = Arc::new(Written::of(self.groups.iter().map(Vec::as_slice).zip(rooms)));
        if let Some(key) = key.filter(|_| written.text.len() <= LONGEST_KEPT) {
            kept.insert(key, Arc::clone(&written));
        }
        written
    }
}

/// Down by less than a 64th, so that steps whose other parts differ a little have each item cut at
/// the same place.
fn rounded(room: usize) -> usize {
    room - room % (room.next_power_of_two() / 128).max(1)
}

fn split<'s, 'a>(choices: &'s [Choice<'a>], most: usize) -> (&'s [Choice<'a>], &'s [Choice<'a>]) {
    choices.split_at(most.min(choices.len()))
}
