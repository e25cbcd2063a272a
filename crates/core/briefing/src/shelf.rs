//! A tenant's knowledge at one moment. It never changes, so a run that is pinned to it can share it.

use std::{
    borrow::Cow,
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
    sync::{Arc, LazyLock, OnceLock},
};

use clew_protocol::UserId;
use serde::Serialize;

use crate::{
    Item, Kind, Patterns, Policy, Redactor,
    assemble::{Label, Offers},
    diff,
    glob::Glob,
    knowledge::StoredSkills,
    rank::{Index, Terms},
    stack,
};

static NO_POLICY: LazyLock<Policy> = LazyLock::new(Policy::default);

/// Whose an item is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Home {
    Tenant,
    Project(String),
    Personal(UserId),
}

impl Home {
    pub(crate) fn source(&self) -> &'static str {
        match self {
            Self::Tenant => "tenant",
            Self::Project(_) => "project",
            Self::Personal(_) => "personal",
        }
    }
}

/// One version of an item.
#[derive(Debug)]
pub struct Entry {
    /// What the store knows this version by.
    pub id: i64,
    pub home: Home,
    pub kind: Kind,
    pub name: String,
    pub version: i32,
    /// The paths of a skill's other files.
    pub files: Vec<String>,
    pub item: Item,
}

impl Entry {
    pub fn reference(&self) -> String {
        format!("{}:{}@{}", self.kind, self.name, self.version)
    }

    pub fn bytes(&self) -> usize {
        let names: usize = self.files.iter().map(String::len).sum();
        self.item.body.len() + self.item.summary.len() + names + 512
    }
}

/// An entry, with what this shelf has learnt of it. Choosing among thousands reads only these
/// fields, and few of the entries themselves.
#[derive(Debug)]
pub(crate) struct Shelved {
    pub(crate) entry: Arc<Entry>,
    /// Its place among those of its kind.
    pub(crate) at: usize,
    /// The same for all of its kind that have the same axes.
    pub(crate) axes_id: usize,
    pub(crate) is_required: bool,
    pub(crate) has_command: bool,
    /// Whether it is the tenant's, and no other has its name. Then every view has it.
    is_for_all: bool,
    has_secret: OnceLock<bool>,
    /// Made when a step first shows or lists it, unless it has a secret.
    pub(crate) label: OnceLock<Arc<Label>>,
}

/// The entries of one kind.
#[derive(Debug)]
struct Row {
    by_name: Vec<Shelved>,
    /// Their places, by the number of axes that they declare. Equals stay in the order of their names.
    narrowest_first: Vec<usize>,
    index: OnceLock<Index>,
}

impl Row {
    /// `entries` are in the order of their names.
    fn of(entries: &[Arc<Entry>]) -> Self {
        let ids: HashMap<_, _> = entries.iter().map(|it| &it.item.axes).zip(0..).collect();
        let namesakes = entries.chunk_by(|a, b| a.name == b.name);
        let counted = namesakes.flat_map(|all| all.iter().map(|entry| (entry, all.len())));
        let shelve = |(at, (entry, namesakes)): (usize, (&Arc<Entry>, usize))| Shelved {
            entry: Arc::clone(entry),
            at,
            axes_id: ids.get(&entry.item.axes).copied().unwrap_or_default(),
            is_required: entry.item.is_required,
            has_command: entry.item.check.command.is_some(),
            is_for_all: namesakes == 1 && entry.home == Home::Tenant,
            has_secret: OnceLock::new(),
            label: OnceLock::new(),
        };
        let mut narrowest_first = Vec::from_iter(0..entries.len());
        narrowest_first
            .sort_by_key(|at| Reverse(entries.get(*at).map(|it| it.item.axes.declared().count())));
        let by_name = counted.enumerate().map(shelve).collect();
        Self { by_name, narrowest_first, index: OnceLock::new() }
    }
}

#[derive(Debug)]
pub struct Shelf {
    pub(crate) tenant: String,
    rows: BTreeMap<Kind, Row>,
    patterns: Arc<Patterns>,
    /// Of stored items that could not be read.
    pub(crate) warnings: Vec<String>,
    pub(crate) offers: Offers,
    bytes: usize,
}

impl Shelf {
    /// `secrets` are the installation's own, which are redacted wherever they turn up.
    pub fn new(
        tenant: String,
        mut entries: Vec<Arc<Entry>>,
        secrets: &[String],
        warnings: Vec<String>,
    ) -> Self {
        entries.sort_by(|a, b| (a.kind, &a.name, a.id).cmp(&(b.kind, &b.name, b.id)));
        let kinds = entries.chunk_by(|a, b| a.kind == b.kind);
        let rows = kinds.filter_map(|all| Some((all.first()?.kind, Row::of(all)))).collect();
        let bytes = entries.iter().map(|entry| entry.bytes()).sum();
        let offers = Offers::for_shelf_of(bytes);
        let shelf = Self { tenant, rows, patterns: Arc::default(), warnings, offers, bytes };
        Self {
            patterns: Arc::new(Patterns::new(secrets, &shelf.policy().secret_patterns)),
            ..shelf
        }
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.bytes + self.offers.bytes()
    }

    pub fn stored_skills(&self, home: &Home) -> StoredSkills {
        let mut stored = StoredSkills::default();
        for Shelved { entry, .. } in
            self.row(Kind::Skill).iter().filter(|it| it.entry.home == *home)
        {
            stored.add(&entry.name, &entry.item, entry.files.clone());
        }
        stored
    }

    /// The tenant's own.
    pub fn policy(&self) -> &Policy {
        self.policy_of(|home| *home == Home::Tenant).unwrap_or(&NO_POLICY)
    }

    pub fn redactor(&self, key: &str) -> Redactor {
        Redactor::new(Arc::clone(&self.patterns), key)
    }

    /// What one person sees in one project.
    pub fn view<'a>(&'a self, user: UserId, project: Option<&'a str>) -> View<'a> {
        View { shelf: self, user, project }
    }

    fn policy_of(&self, is_wanted: impl Fn(&Home) -> bool) -> Option<&Policy> {
        let mut policies = self.namesakes(Kind::Policy, "policy").iter();
        policies.find(|it| is_wanted(&it.entry.home))?.entry.item.policy()
    }

    fn row(&self, kind: Kind) -> &[Shelved] {
        self.rows.get(&kind).map_or(&[], |row| &row.by_name)
    }

    fn namesakes(&self, kind: Kind, name: &str) -> &[Shelved] {
        let all = self.row(kind);
        let from = all.partition_point(|it| *it.entry.name < *name);
        let to = all.partition_point(|it| *it.entry.name <= *name);
        all.get(from..to).unwrap_or_default()
    }

    /// How well each entry of a kind answers the query, by its place.
    pub(crate) fn scores(&self, kind: Kind, query: &str) -> Vec<f32> {
        let Some(row) = self.rows.get(&kind) else { return Vec::new() };
        let build = || {
            let terms = row.by_name.iter().map(|Shelved { entry, .. }| {
                Terms::of([&*entry.name, &entry.item.title, &entry.item.summary, &entry.item.body])
            });
            Index::of(&terms.collect::<Vec<_>>().iter().collect::<Vec<_>>())
        };
        row.index.get_or_init(build).scores(query)
    }

    /// Most entries hold none, and each is searched only once.
    pub(crate) fn has_secret(&self, of: &Shelved) -> bool {
        *of.has_secret.get_or_init(|| {
            let Item { title, summary, body, .. } = &of.entry.item;
            [title, summary, body].iter().any(|it| !self.patterns.find(it).is_empty())
        })
    }

    /// One of an entry's texts.
    pub(crate) fn quote<'t>(
        &self,
        of: &Shelved,
        text: &'t str,
        redactor: &Redactor,
    ) -> Cow<'t, str> {
        if self.has_secret(of) { redactor.text(text) } else { text.into() }
    }
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct View<'a> {
    #[serde(skip)]
    pub(crate) shelf: &'a Shelf,
    user: UserId,
    project: Option<&'a str>,
}

impl<'a> View<'a> {
    pub(crate) fn all(self, kind: Kind) -> impl Iterator<Item = &'a Shelved> {
        self.shelf.row(kind).iter().filter(move |shelved| self.has(shelved))
    }

    pub(crate) fn narrowest_first(self, kind: Kind) -> impl Iterator<Item = &'a Shelved> {
        let places = self.shelf.rows.get(&kind).map_or(&[][..], |row| &row.narrowest_first);
        let row = self.shelf.row(kind);
        places.iter().filter_map(|at| row.get(*at)).filter(move |shelved| self.has(shelved))
    }

    fn has(self, Shelved { is_for_all, entry, at, .. }: &Shelved) -> bool {
        *is_for_all || self.find(entry.kind, &entry.name).is_some_and(|chosen| chosen.at == *at)
    }

    /// Each with its description, in the order of their names.
    pub fn skills(self) -> impl Iterator<Item = (&'a Entry, &'a str)> {
        self.all(Kind::Skill).map(|skill| (&*skill.entry, skill.entry.item.summary.as_str()))
    }

    pub(crate) fn find(self, kind: Kind, name: &str) -> Option<&'a Shelved> {
        self.choose(self.shelf.namesakes(kind, name))
    }

    /// The project's, then the tenant's.
    pub(crate) fn shared(
        self,
        kind: Kind,
        name: &str,
    ) -> impl Iterator<Item = &'a Entry> + use<'a> {
        let namesakes = self.shelf.namesakes(kind, name).iter().map(|it| &*it.entry);
        let of_project = namesakes.clone().find(|entry| self.is_project(&entry.home));
        of_project.into_iter().chain(namesakes.filter(|entry| entry.home == Home::Tenant))
    }

    /// The first of the project's, the person's and the tenant's policies that has a say.
    pub(crate) fn setting<T>(self, read: impl Fn(&'a Policy) -> Option<T>) -> Option<T> {
        let of_project = self.shelf.policy_of(|home| self.is_project(home));
        let own = self.shelf.policy_of(|home| *home == Home::Personal(self.user));
        [of_project, own, Some(self.shelf.policy())].into_iter().flatten().find_map(read)
    }

    /// A project's item hides the tenant's, but a required standard only behind another. A
    /// personal one hides nothing.
    fn choose(self, namesakes: &'a [Shelved]) -> Option<&'a Shelved> {
        let rank = |it: &Shelved| match &it.entry.home {
            Home::Personal(owner) => (*owner == self.user).then_some((false, 0)),
            Home::Tenant => Some((it.entry.item.is_required, 1)),
            home => self.is_project(home).then_some((it.entry.item.is_required, 2)),
        };
        let visible = namesakes.iter().filter_map(|it| Some((rank(it)?, it)));
        visible.max_by_key(|(rank, _)| *rank).map(|(_, it)| it)
    }

    fn is_project(self, home: &Home) -> bool {
        matches!(home, Home::Project(name) if Some(name.as_str()) == self.project)
    }
}

const MAX_VIOLATIONS: usize = 20;

/// How the diff in `field` breaks these standards. With no standard, there is nothing to break.
pub(crate) fn violations(standards: &[&Entry], field: &str, diff: Option<&str>) -> Vec<String> {
    let Some(first) = standards.first() else { return Vec::new() };
    let diff = diff.filter(|diff| !diff.trim().is_empty()).ok_or_else(|| "is missing".to_owned());
    let files = match diff.and_then(diff::parse) {
        Ok(files) => files,
        Err(why) => {
            return vec![format!(
                "{} cannot be checked: the diff in `{field}` {why}. Send the output of `git diff`.",
                first.reference(),
            )];
        }
    };
    let of_standard = |standard: &&Entry| {
        let (item, reference) = (&standard.item, standard.reference());
        let within =
            |globs: &[Glob], path: &str| globs.is_empty() || globs.iter().any(|g| g.matches(path));
        let covers = |path: &&str| {
            within(&item.axes.paths, path)
                && within(&item.check.globs, path)
                // A check's own glob says best which files it is for.
                && !(item.check.globs.is_empty() && stack::is_outside(&item.axes.stacks, path))
        };
        let present = files.iter().filter(|file| !file.is_deleted);
        let covered = present.filter_map(|file| Some((file, file.paths().find(covers)?)));
        let faults =
            covered.flat_map(|(file, path)| item.check.faults(file, path)).take(MAX_VIOLATIONS);
        faults.map(|fault| format!("{reference}: {fault}.")).collect::<Vec<_>>()
    };
    standards.iter().flat_map(of_standard).take(MAX_VIOLATIONS).collect()
}
