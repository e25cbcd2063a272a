//! A turn's view of the world outside its run: the host's replies, under the turn's own writes.
//!
//! A node that asks for something not yet known gets [`Pending`], before it has changed anything.
//! The turn puts the requests to the host, and then runs the node again from its beginning.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use indexmap::{IndexMap, IndexSet};

use super::{
    Abort, Child, Delivery, Facts, Message, Note, NoteUse, NotesSeen, Playbook, Reply, Request,
    RunFacts, WorkflowFacts, seen::Search, state::BoundNotes,
};
use crate::{
    limits::{Budget, MAX_LOOKUPS, MAX_NOTE_KEY_CHARS},
    template::{Inserted, Source, Sources, Template},
};

/// How many notes a search returns.
const MAX_HITS: usize = 50;

/// The host has yet to be asked.
#[derive(Debug, Clone, Copy)]
pub(super) struct Pending;

#[derive(Debug, Clone, Copy)]
pub(super) struct Usage {
    pub(super) used_bytes: u64,
    pub(super) limit_bytes: u64,
}

#[derive(Debug)]
struct FetchedPlaybook {
    text: String,
    template: Option<Arc<Template>>,
}

#[derive(Debug, Default)]
pub(super) struct Lookups {
    wanted: IndexSet<Request>,
    /// The request that the host is answering, and its reply.
    asked: Option<Request>,
    reply: Option<Reply>,
    notes: HashMap<String, Option<Note>>,
    searches: HashMap<Request, Vec<Note>>,
    usage: Option<Usage>,
    facts: Facts,
    playbooks: HashMap<String, Option<FetchedPlaybook>>,
    child: Option<Result<Child, String>>,
    deliveries: Option<Vec<Delivery>>,
    lock: Option<Result<(), String>>,
    bundle_url: Option<String>,
    unreadable: HashSet<Request>,
    /// The last version of each note that the turn has saved, the newest last.
    written: IndexMap<String, Note>,
    /// What the run sees of these notes, whatever has been saved since a gate read them.
    pub(super) bound: BoundNotes,
    uses: HashMap<String, NoteUse>,
    /// The bound notes that a node has read in this turn.
    read_as_bound: HashSet<String>,
}

/// The notes for a gate's text, which it keeps as it read them. A playbook could be saved anew
/// with no draft, so a reference to one stays text.
pub(super) struct GateNotes<'a> {
    lookups: &'a mut Lookups,
    pub(super) read: BoundNotes,
    unresolved: String,
}

impl Lookups {
    pub(super) fn is_pending(&self) -> bool {
        !self.wanted.is_empty()
    }

    pub(super) fn next_request(&mut self) -> Option<Request> {
        self.asked = self.wanted.shift_remove_index(0);
        self.asked.clone()
    }

    pub(super) fn supply(&mut self, reply: Reply) {
        self.reply = Some(reply);
    }

    pub(super) fn take_reply(&mut self) -> Option<Reply> {
        self.reply.take()
    }

    /// The playbook that the host has just supplied, if that is what it did.
    pub(super) fn supplied_playbook(&self) -> Option<(String, Playbook)> {
        match (&self.asked, &self.reply) {
            (Some(Request::Playbook { reference, .. }), Some(Reply::Playbook(Some(playbook)))) => {
                Some((reference.clone(), playbook.clone()))
            }
            _ => None,
        }
    }

    pub(super) fn for_gate(&mut self) -> GateNotes<'_> {
        GateNotes { lookups: self, read: BoundNotes::new(), unresolved: String::new() }
    }

    /// Whether the turn has read the note as a gate did, and this version is another.
    pub(super) fn has_read_other_than(&self, key: &str, version: Option<u32>) -> bool {
        let bound = self.bound.get(key).filter(|_| self.read_as_bound.contains(key));
        bound.is_some_and(|bound| bound.as_ref().map(|note| note.version) != version)
    }

    pub(super) fn mark(&mut self, key: &str, used: NoteUse) {
        if used == NoteUse::Kept && self.bound.contains_key(key) {
            self.read_as_bound.insert(key.to_owned());
        }
        if !self.written.contains_key(key) && !self.bound.contains_key(key) {
            let most = self.uses.entry(key.to_owned()).or_default();
            *most = used.max(*most);
        }
    }

    pub(super) fn into_notes_seen(self) -> NotesSeen {
        let mut seen = NotesSeen { facts: self.facts, ..NotesSeen::default() };
        let mut notes = IndexMap::new();
        for (request, hits) in self.searches {
            if let Request::SearchNotes { tag, key_contains, limit } = request {
                let keys = hits.iter().map(|note| note.key.clone()).collect();
                seen.searches.push(Search { tag, key_contains, limit, hits: keys });
                notes.extend(hits.into_iter().map(|note| (note.key.clone(), note)));
            }
        }
        for (key, note) in self.notes {
            match note {
                Some(note) => drop(notes.insert(key, note)),
                None => seen.missing.push(key),
            }
        }
        let use_of = |key: &str| self.uses.get(key).copied().unwrap_or_default();
        let bare =
            |(key, note): (String, Note)| (Note { value: String::new(), ..note }, use_of(&key));
        seen.notes = notes.into_iter().map(bare).collect();
        seen
    }

    /// Answers from these notes, once the host has given them their values, before it is asked.
    pub(super) fn recall(&mut self, seen: &NotesSeen) {
        self.facts.extend(&seen.facts);
        self.notes.extend(seen.missing.iter().map(|key| (key.clone(), None)));
        self.notes
            .extend(seen.notes.iter().map(|(note, _)| (note.key.clone(), Some(note.clone()))));
        for Search { tag, key_contains, limit, hits } in seen.searches.iter().cloned() {
            let hits = hits.iter().filter_map(|key| self.notes.get(key)?.clone()).collect();
            self.searches.insert(Request::SearchNotes { tag, key_contains, limit }, hits);
        }
    }

    /// Files the reply to the last request. Returns what to log, if the turn goes on without something.
    pub(super) fn absorb_reply(&mut self, budget: &mut Budget) -> Result<Option<String>, Abort> {
        let Some(request) = self.asked.take() else { return Ok(None) };
        budget.look_up()?;
        match (request, self.reply.take().ok_or(Abort::MissingReply)?) {
            (Request::Note { key }, Reply::Note(note)) => {
                budget.operate(note.as_ref().map_or(0, |note| note.value.len()))?;
                self.notes.insert(key, note);
            }
            (search @ Request::SearchNotes { .. }, Reply::Notes(notes)) => {
                budget.operate(notes.iter().map(|note| note.value.len()).sum())?;
                self.searches.insert(search, notes);
            }
            (Request::NoteUsage, Reply::NoteUsage { used_bytes, limit_bytes }) => {
                self.usage = Some(Usage { used_bytes, limit_bytes });
            }
            (Request::Subgraph { .. }, Reply::Subgraph(child)) => self.child = Some(child),
            (
                Request::Playbook { reference, .. },
                Reply::Playbook(Some(Playbook { text, own })),
            ) => {
                budget.operate(text.len())?;
                let template = own.then(|| Arc::new(Template::parse(&text)));
                self.playbooks.insert(reference, Some(FetchedPlaybook { text, template }));
            }
            (Request::Playbook { reference, .. }, Reply::Playbook(None)) => {
                self.playbooks.insert(reference.clone(), None);
                return Ok(Some(format!("The playbook \"{reference}\" is not available.")));
            }
            (Request::Run { id }, Reply::Run(run)) => drop(self.facts.runs.insert(id, run)),
            (Request::Workflow { name }, Reply::Workflow(workflow)) => {
                self.facts.workflows.insert(name, workflow);
            }
            (Request::Notify(_), Reply::Notify(deliveries)) => self.deliveries = Some(deliveries),
            (Request::Lock { .. }, Reply::Lock(lock)) => self.lock = Some(lock),
            (Request::BundleUrl, Reply::BundleUrl(url)) => self.bundle_url = Some(url),
            (request, Reply::Unreadable) => {
                let message = match &request {
                    Request::Note { key } => format!("The note \"{key}\" cannot be read."),
                    Request::Playbook { reference, .. } => {
                        format!("The playbook \"{reference}\" cannot be read.")
                    }
                    _ => return Err(Abort::MissingReply),
                };
                self.unreadable.insert(request);
                return Ok(Some(message));
            }
            _ => return Err(Abort::MissingReply),
        }
        Ok(None)
    }

    pub(super) fn note(&mut self, key: &str) -> Result<Option<&Note>, Pending> {
        let known =
            self.written.get(key).map(Some).or_else(|| self.notes.get(key).map(Option::as_ref));
        known.ok_or_else(|| want(&mut self.wanted, Request::Note { key: key.to_owned() }))
    }

    pub(super) fn is_note_unreadable(&self, key: &str) -> bool {
        !self.unreadable.is_empty()
            && self.unreadable.contains(&Request::Note { key: key.to_owned() })
    }

    /// The notes that match, newest first.
    pub(super) fn search(
        &mut self,
        tag: Option<String>,
        key_contains: Option<String>,
    ) -> Result<Vec<&Note>, Pending> {
        // No key or tag has a NUL, and a host's database may refuse to look for one.
        if tag.iter().chain(&key_contains).any(|term| term.contains('\0')) {
            return Ok(Vec::new());
        }
        let own = self.written.values().rev();
        let mut hits: Vec<_> =
            own.filter(|note| note.matches(tag.as_deref(), key_contains.as_deref())).collect();
        // A note that the turn has rewritten may have stopped matching, and so leave a gap.
        let limit = MAX_HITS + self.written.len() - hits.len();
        let request = Request::SearchNotes { tag, key_contains, limit };
        let Some(stored) = self.searches.get(&request) else {
            return Err(want(&mut self.wanted, request));
        };
        hits.extend(stored.iter().filter(|note| !self.written.contains_key(&note.key)));
        hits.retain(|note| !self.bound.contains_key(&note.key));
        let Request::SearchNotes { tag, key_contains, .. } = &request else { return Ok(hits) };
        let bound = self.bound.values().flatten();
        hits.splice(
            ..0,
            bound.filter(|note| note.matches(tag.as_deref(), key_contains.as_deref())),
        );
        hits.truncate(MAX_HITS);
        Ok(hits)
    }

    /// How many notes the turn has saved, each of which a search goes through.
    pub(super) fn written_count(&self) -> usize {
        self.written.len()
    }

    pub(super) fn usage(&mut self) -> Result<Usage, Pending> {
        self.usage.ok_or_else(|| want(&mut self.wanted, Request::NoteUsage))
    }

    /// Lays saved notes over what the host has, with the usage that they bring.
    pub(super) fn record(&mut self, notes: &[Note], usage: Usage) {
        for note in notes {
            self.written.shift_remove(&note.key);
            self.written.insert(note.key.clone(), note.clone());
        }
        self.usage = Some(usage);
    }

    pub(super) fn run(&mut self, id: &str) -> Result<Option<&RunFacts>, Pending> {
        let known = self.facts.runs.get(id).map(Option::as_ref);
        known.ok_or_else(|| want(&mut self.wanted, Request::Run { id: id.to_owned() }))
    }

    pub(super) fn workflow(&mut self, name: &str) -> Result<Option<&WorkflowFacts>, Pending> {
        let known = self.facts.workflows.get(name).map(Option::as_ref);
        known.ok_or_else(|| want(&mut self.wanted, Request::Workflow { name: name.to_owned() }))
    }

    /// A child is never kept, since each entry into a subgraph needs its own execution id.
    pub(super) fn child(
        &mut self,
        graph_id: &str,
        version_id: Option<Arc<str>>,
    ) -> Result<Result<Child, String>, Pending> {
        let request = || Request::Subgraph { graph_id: graph_id.to_owned(), version_id };
        self.child.take().ok_or_else(|| want(&mut self.wanted, request()))
    }

    /// Never kept either: the same message, sent twice, is two messages.
    pub(super) fn deliveries(&mut self, message: Message) -> Result<Vec<Delivery>, Pending> {
        self.deliveries
            .take()
            .ok_or_else(|| want(&mut self.wanted, Request::Notify(message.into())))
    }

    pub(super) fn bundle_url(&mut self) -> Result<String, Pending> {
        self.bundle_url.clone().ok_or_else(|| want(&mut self.wanted, Request::BundleUrl))
    }

    pub(super) fn lock(&mut self, reason: &str) -> Result<Result<(), String>, Pending> {
        let request = || Request::Lock { reason: reason.to_owned() };
        self.lock.take().ok_or_else(|| want(&mut self.wanted, request()))
    }
}

fn want(wanted: &mut IndexSet<Request>, request: Request) -> Pending {
    // One request past the limit is enough to end the turn.
    if wanted.len() <= MAX_LOOKUPS {
        wanted.insert(request);
    }
    Pending
}

impl Lookups {
    /// The note that the run sees, which is not always the one that a save would replace.
    fn visible_note(&mut self, key: &str, used: NoteUse) -> Result<Option<&Note>, Pending> {
        self.mark(key, used);
        match self.bound.contains_key(key) {
            true => Ok(self.bound.get(key).and_then(Option::as_ref)),
            false => self.note(key),
        }
    }
}

impl Sources for GateNotes<'_> {
    fn fetch(&mut self, source: Source, name: &str) -> Inserted<'_> {
        if source == Source::Playbook {
            self.unresolved = format!("{{{{playbook:{name}}}}}");
            return Inserted::Inert(&self.unresolved);
        }
        if name.len() <= MAX_NOTE_KEY_CHARS
            && !self.lookups.is_note_unreadable(name)
            && let Ok(note) = self.lookups.visible_note(name, NoteUse::Kept)
        {
            self.read.entry(name.to_owned()).or_insert_with(|| note.cloned());
        }
        self.lookups.fetch(source, name)
    }
}

impl Sources for Lookups {
    fn fetch(&mut self, source: Source, name: &str) -> Inserted<'_> {
        match source {
            Source::Note if name.len() > MAX_NOTE_KEY_CHARS => Inserted::Missing,
            Source::Note if self.is_note_unreadable(name) => Inserted::Unreadable,
            Source::Note => match self.visible_note(name, NoteUse::Shown) {
                Ok(Some(note)) => Inserted::Inert(&note.value),
                Ok(None) => Inserted::Missing,
                Err(Pending) => Inserted::Pending,
            },
            Source::Playbook => match self.playbooks.get(name) {
                Some(Some(FetchedPlaybook { text, template: Some(template) })) => {
                    Inserted::Template { text, template: Arc::clone(template) }
                }
                Some(Some(FetchedPlaybook { text, template: None })) => Inserted::Inert(text),
                Some(None) => Inserted::Missing,
                None => {
                    let request =
                        Request::Playbook { reference: name.to_owned(), only_if_unchanged: false };
                    if self.unreadable.contains(&request) {
                        return Inserted::Unreadable;
                    }
                    want(&mut self.wanted, request);
                    Inserted::Pending
                }
            },
        }
    }
}
