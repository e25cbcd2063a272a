//! Skills of one name, as plugins and the packages of one repository have them.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{Fault, skill};

/// A skill as it lies in the folder.
#[derive(Debug)]
pub(super) struct Found {
    pub(super) name: String,
    pub(super) folder: String,
    pub(super) path: String,
    /// One that cannot be read still has its claim to a name, or another would be saved over it.
    pub(super) text: Result<String, String>,
    pub(super) files: BTreeMap<String, String>,
}

/// Drops copies. Of those that differ, the one nearest the top keeps the name, and each other gets
/// a part of its path before it.
pub(super) fn part(mut skills: Vec<Found>, warnings: &mut Vec<Fault>) -> Vec<Found> {
    skills.sort_by_cached_key(|Found { name, folder, .. }| {
        let is_named_so = folder.rsplit('/').next() == Some(name);
        (!is_named_so, folder.matches('/').count(), folder.clone())
    });
    let is_first: Vec<_> = {
        let mut seen = HashSet::new();
        skills
            .iter()
            .map(|it| it.text.is_err() || seen.insert((&it.name, &it.text, &it.files)))
            .collect()
    };
    let mut taken: HashSet<_> = skills.iter().map(|it| it.name.clone()).collect();
    let (mut holders, mut counts) = (HashMap::<_, String>::new(), HashMap::new());
    let mut parted = Vec::new();
    for (mut skill, _) in skills.into_iter().zip(is_first).filter(|(_, is_first)| *is_first) {
        let Some(holder) = holders.get(&skill.name) else {
            holders.insert(skill.name.clone(), skill.folder.clone());
            parted.push(skill);
            continue;
        };
        let theirs: HashSet<_> = holder.split('/').chain(["skills", &skill.name]).collect();
        let own = skill.folder.rsplit('/').find(|part| !theirs.contains(part)).unwrap_or_default();
        let mut name = skill::qualified(own, &skill.name);
        let count = counts.entry(name.clone()).or_insert(1);
        while !taken.insert(name.clone()) {
            *count += 1;
            name = skill::qualified(&format!("{count}-{own}"), &skill.name);
        }
        let why = format!("{holder} is the skill `{}` too, so this one is `{name}`", skill.name);
        warnings.push(Fault::at(&skill.path, why));
        skill.name = name;
        parted.push(skill);
    }
    parted
}
