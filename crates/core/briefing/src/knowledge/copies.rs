//! One skill in several folders: copies for several agents, and the versions of a plugin.

use std::{
    cmp::Reverse,
    collections::{HashMap, hash_map::Entry},
};

use super::{Fault, folder::Found};

/// Of skills whose folders differ only in a version, such as `1.2.0`, the newest.
pub(super) fn newest(mut skills: Vec<Found>, warnings: &mut Vec<Fault>) -> Vec<Found> {
    skills.sort_by_cached_key(|it| Reverse(Vec::from_iter(it.folder.split('/').map(version))));
    let mut newest = HashMap::new();
    skills.retain(|Found { name, folder, path, .. }| {
        let place = folder.split('/').map(|part| if version(part).is_some() { "" } else { part });
        match newest.entry((name.clone(), place.collect::<Vec<_>>().join("/"))) {
            Entry::Vacant(first) => {
                first.insert(folder.clone());
                true
            }
            Entry::Occupied(newer) => {
                let why = format!("it is left out, since {} is a newer version", newer.get());
                warnings.push(Fault::at(path, why));
                false
            }
        }
    });
    skills
}

fn version(part: &str) -> Option<Vec<u64>> {
    let numbers = part.contains('.').then(|| part.trim_start_matches('v').split('.'))?;
    numbers.map(|number| number.parse().ok()).collect()
}

/// The first of those that are the same stands for all.
pub(super) fn merge(skills: Vec<Found>) -> Vec<Found> {
    let mut firsts = HashMap::new();
    let originals: Vec<_> = (skills.iter().enumerate())
        .map(|(at, it)| match &it.text {
            Ok(text) => *firsts.entry((&it.name, text, &it.files)).or_insert(at),
            Err(_) => at,
        })
        .collect();
    let mut merged: Vec<Option<Found>> = Vec::new();
    for (skill, original) in skills.into_iter().zip(originals) {
        if let Some(Some(original)) = merged.get_mut(original) {
            original.copies.push(skill.folder);
            merged.push(None);
        } else {
            merged.push(Some(skill));
        }
    }
    merged.into_iter().flatten().collect()
}
