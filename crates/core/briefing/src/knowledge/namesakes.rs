//! Skills of one name, as plugins and the packages of one repository have them.
//!
//! Workflows refer to a skill by its name, so a stored name stays with the skill that has it.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    hash::Hash,
};

use super::{Fault, StoredSkills, copies, folder::Found, skill, stored::Likeness};

#[derive(Default)]
pub(super) struct Parted {
    /// Each under a name of its own.
    pub(super) named: Vec<Found>,
    /// Nothing shows which of the stored skills each of these is.
    pub(super) in_doubt: Vec<Found>,
}

/// A skill that has yet to get its name.
struct Claimant {
    skill: Found,
    likeness: Option<Likeness>,
}

/// A stored name that has a qualifier, such as `web--deploy`.
#[derive(Clone, Copy)]
struct Qualified<'a> {
    name: &'a str,
    qualifier: &'a str,
    likeness: Likeness,
}

/// The skills that go by one name, the nearest to the top first.
struct Group<'a> {
    name: String,
    claimants: Vec<Claimant>,
    /// Of the skill that is stored under the plain name.
    holder: Option<Likeness>,
    qualified: Vec<Qualified<'a>>,
    named: Vec<(String, Found)>,
}

/// `has_closed_folder` says that there may be more skills than these.
pub(super) fn part(
    skills: Vec<Found>,
    stored: &StoredSkills,
    has_closed_folder: bool,
    warnings: &mut Vec<Fault>,
) -> Parted {
    let mut skills = copies::newest(skills, warnings);
    skills.sort_by_cached_key(|it| {
        (!it.has_folders_name(), it.folder.matches('/').count(), it.folder.clone())
    });
    // One that cannot be read may have any name in its text.
    let has_unknown = has_closed_folder
        || skills.iter().any(|it| it.text.is_err() && stored.likeness(&it.name).is_none());
    let mut taken: HashSet<_> = skills.iter().map(|it| it.name.clone()).collect();
    let mut qualified = HashMap::<_, Vec<_>>::new();
    for (name, likeness) in stored.all().filter(|(name, _)| !taken.contains(*name)) {
        if let Some((qualifier, plain)) = name.split_once(skill::QUALIFIED_BY) {
            qualified.entry(plain).or_default().push(Qualified { name, qualifier, likeness });
        }
    }
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for skill in copies::merge(skills) {
        let item = skill.text.as_ref().ok().and_then(|text| skill::read(&skill.name, text).ok());
        let likeness = item.as_ref().map(Likeness::of);
        groups.entry(skill.name.clone()).or_default().push(Claimant { skill, likeness });
    }
    let mut parted = Parted::default();
    for (name, claimants) in groups {
        let (holder, qualified) = (stored.likeness(&name), qualified.remove(name.as_str()));
        let qualified = qualified.unwrap_or_default();
        let mut group = Group { name, claimants, holder, qualified, named: Vec::new() };
        group.give_qualified_names();
        group.set_aside_rivals(&mut parted.in_doubt);
        group.give_plain_name(has_unknown, &mut parted.in_doubt);
        group.give_new_names(&mut taken);
        for (name, mut skill) in group.named {
            if name != skill.name {
                let why = format!("another skill is `{}`, so this one is `{name}`", skill.name);
                warnings.push(Fault::at(&skill.path, why));
            }
            skill.name = name;
            parted.named.push(skill);
        }
    }
    parted
}

impl Claimant {
    fn qualifiers(&self) -> impl Iterator<Item = String> {
        self.skill.folder.split('/').map(skill::qualifier)
    }

    /// Its folder without those of agents, so that `.claude/skills/a` is the place of `skills/a`.
    fn place(&self) -> Vec<&str> {
        self.skill.folder.split('/').filter(|part| !part.starts_with('.')).collect()
    }
}

impl Qualified<'_> {
    /// The part of a path that it was made from, with and without a number before it.
    fn parts(&self) -> impl Iterator<Item = String> + use<> {
        let numbered = self.qualifier.split_once('-').filter(|(n, _)| n.parse::<u32>().is_ok());
        [self.qualifier.to_owned()].into_iter().chain(numbered.map(|(_, part)| part.to_owned()))
    }
}

impl Group<'_> {
    /// By path and text, then by path, and last by text, as when a folder was moved.
    fn give_qualified_names(&mut self) {
        let holder = self.holder;
        let is_holder = |it: &Claimant| holder.is_some() && it.likeness == holder;
        self.pair(
            |it| it.qualifiers().map(|part| (part, it.likeness)).collect(),
            |name| name.parts().map(|part| (part, Some(name.likeness))).collect(),
        );
        self.pair(
            |it| it.qualifiers().filter(|_| !is_holder(it)).collect(),
            |name| name.parts().collect(),
        );
        // Copies that are the same again are the skill of the plain name.
        self.pair(
            |it| {
                Vec::from_iter(it.likeness.filter(|_| !is_holder(it) && it.skill.copies.is_empty()))
            },
            |name| vec![name.likeness],
        );
    }

    /// Gives each qualified name to the skill that alone has a key in common with it.
    fn pair<Key: Hash + Eq>(
        &mut self,
        of_skill: impl Fn(&Claimant) -> Vec<Key>,
        of_name: impl Fn(&Qualified<'_>) -> Vec<Key>,
    ) {
        if self.qualified.is_empty() {
            return;
        }
        let mut owners = HashMap::new();
        for (at, claimant) in self.claimants.iter().enumerate() {
            for key in of_skill(claimant) {
                let owner = owners.entry(key).or_insert(Some(at));
                *owner = owner.filter(|owner| *owner == at);
            }
        }
        let mut claimants: Vec<_> = self.claimants.drain(..).map(Some).collect();
        self.qualified.retain(|name| {
            let owner = of_name(name).iter().find_map(|key| *owners.get(key)?);
            let Some(owner) = owner.and_then(|at| claimants.get_mut(at)?.take()) else {
                return true;
            };
            self.named.push((name.name.into(), owner.skill));
            false
        });
        self.claimants.extend(claimants.into_iter().flatten());
    }

    /// Those whose paths fit a stored name that none of them could be given.
    fn set_aside_rivals(&mut self, in_doubt: &mut Vec<Found>) {
        let open: HashSet<_> = self.qualified.iter().flat_map(Qualified::parts).collect();
        let holder = self.holder;
        let rivals = self.claimants.extract_if(.., |it| {
            (holder.is_none() || it.likeness != holder)
                && it.qualifiers().any(|it| open.contains(&it))
        });
        in_doubt.extend(rivals.map(|it| it.skill));
    }

    fn give_plain_name(&mut self, has_unknown: bool, in_doubt: &mut Vec<Found>) {
        if self.claimants.is_empty() {
            return;
        }
        match self.holder.map_or(Some(0), |holder| self.heir(holder, has_unknown)) {
            Some(at) => self.named.push((self.name.clone(), self.claimants.remove(at).skill)),
            None => in_doubt.extend(self.claimants.drain(..).map(|it| it.skill)),
        }
    }

    /// Which claimant the stored skill is: the one with its text, or else the only one with its
    /// description, or else the only one.
    fn heir(&self, holder: Likeness, has_unknown: bool) -> Option<usize> {
        let all = || self.claimants.iter().enumerate();
        let described = || {
            all().filter(|(_, it)| {
                it.likeness.is_some_and(|it| it.description == holder.description)
            })
        };
        if let Some((_, same)) = all().find(|(_, it)| it.likeness == Some(holder)) {
            // The top one of several copies counts, so that an edit to it is an update.
            return described().find(|(_, it)| it.place() == same.place()).map(|(at, _)| at);
        }
        // One that cannot be read may be it.
        let is_described = described().next().is_some();
        let mut likely = all().filter(|(_, it)| {
            !is_described || it.likeness.is_none_or(|it| it.description == holder.description)
        });
        let (at, first) = likely.next()?;
        let is_safe = !has_unknown
            || first.skill.text.is_err()
            || (is_described && first.skill.has_folders_name());
        (is_safe && likely.all(|(_, it)| it.place() == first.place())).then_some(at)
    }

    /// Each gets a part of its path that the skill of the plain name does not have.
    fn give_new_names(&mut self, taken: &mut HashSet<String>) {
        taken.extend(self.named.iter().map(|(name, _)| name.clone()));
        let holder = self.named.iter().find(|(name, _)| *name == self.name);
        let holder = holder.map(|(_, skill)| skill.folder.clone()).unwrap_or_default();
        let theirs: HashSet<_> = holder.split('/').chain(["skills", &self.name]).collect();
        let mut counts = HashMap::new();
        for Claimant { skill, .. } in self.claimants.drain(..) {
            let own = skill.folder.rsplit('/').find(|it| !theirs.contains(it)).unwrap_or_default();
            let mut name = skill::qualified(own, &self.name);
            let count = counts.entry(name.clone()).or_insert(1);
            while !taken.insert(name.clone()) {
                *count += 1;
                name = skill::qualified(&format!("{count}-{own}"), &self.name);
            }
            self.named.push((name, skill));
        }
    }
}
