//! What is known of the skills that are stored, so that a push takes no name or file from one.

use std::{
    collections::BTreeMap,
    hash::{DefaultHasher, Hash, Hasher},
};

use super::Item;

/// Enough of a skill to know it again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Likeness {
    pub(super) description: u64,
    body: u64,
}

impl Likeness {
    pub(super) fn of(skill: &Item) -> Self {
        let hash = |text: &str| {
            let mut hasher = DefaultHasher::new();
            text.hash(&mut hasher);
            hasher.finish()
        };
        Self { description: hash(&skill.summary), body: hash(&skill.body) }
    }
}

/// The skills in one place, by name.
#[derive(Debug, Default)]
pub struct StoredSkills(BTreeMap<String, (Likeness, Vec<String>)>);

impl StoredSkills {
    /// `files` are the paths of its other files.
    pub fn add(&mut self, name: &str, skill: &Item, mut files: Vec<String>) {
        files.sort_unstable();
        self.0.insert(name.into(), (Likeness::of(skill), files));
    }

    pub(super) fn likeness(&self, name: &str) -> Option<Likeness> {
        self.0.get(name).map(|(likeness, _)| *likeness)
    }

    pub(super) fn all(&self) -> impl Iterator<Item = (&str, Likeness)> {
        self.0.iter().map(|(name, (likeness, _))| (name.as_str(), *likeness))
    }

    /// Whether the skill has a file at this path, or below it.
    pub(super) fn has_file(&self, name: &str, path: &str) -> bool {
        let Some((_, files)) = self.0.get(name) else { return false };
        let folder = format!("{}/", path.trim_end_matches('/'));
        let next = files.get(files.partition_point(|file| *file < folder));
        files.binary_search_by(|file| file.as_str().cmp(path)).is_ok()
            || next.is_some_and(|file| file.starts_with(&folder))
    }
}
