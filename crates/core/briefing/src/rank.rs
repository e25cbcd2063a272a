//! BM25: how well texts answer a query.

use std::{
    collections::HashMap,
    hash::{DefaultHasher, Hasher},
};

use crate::text::head;

const SATURATION: f32 = 1.2;
const LENGTH_WEIGHT: f32 = 0.75;
const MAX_QUERY_BYTES: usize = 2_000;
const MAX_QUERY_TERMS: usize = 32;

pub(crate) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| word.len() > 1)
}

/// The same for a word in any case, and for its plural.
pub(crate) fn term(word: &str) -> u64 {
    let stem = word.strip_suffix(['s', 'S']).filter(|stem| stem.len() > 2).unwrap_or(word);
    let mut hasher = DefaultHasher::new();
    stem.chars().flat_map(char::to_lowercase).for_each(|c| hasher.write_u32(c.into()));
    hasher.finish()
}

/// Each term of a text, with how often it occurs.
#[derive(Debug, Default)]
pub(crate) struct Terms(Vec<(u64, u16)>);

impl Terms {
    pub(crate) fn of<'a>(texts: impl IntoIterator<Item = &'a str>) -> Self {
        let mut all: Vec<_> = texts.into_iter().flat_map(words).map(term).collect();
        all.sort_unstable();
        let count = |run: &[u64]| Some((*run.first()?, run.len().try_into().unwrap_or(u16::MAX)));
        Self(all.chunk_by(|a, b| a == b).filter_map(count).collect())
    }
}

pub(crate) fn query_terms(query: &str) -> Vec<u64> {
    let mut terms = Vec::new();
    for term in words(head(query, MAX_QUERY_BYTES)).map(term) {
        if terms.len() < MAX_QUERY_TERMS && !terms.contains(&term) {
            terms.push(term);
        }
    }
    terms
}

#[derive(Debug, Default)]
pub(crate) struct Index {
    /// For each term, the texts that have it and its weight in each.
    postings: HashMap<u64, Vec<(u32, f32)>>,
    count: usize,
}

impl Index {
    pub(crate) fn of(texts: &[&Terms]) -> Self {
        let length = |terms: &Terms| terms.0.iter().map(|(_, n)| f32::from(*n)).sum::<f32>();
        let usual = texts.iter().map(|terms| length(terms)).sum::<f32>() / texts.len() as f32;
        let mut postings: HashMap<_, Vec<_>> = HashMap::new();
        for (at, terms) in (0..).zip(texts) {
            let damping =
                SATURATION * (1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * length(terms) / usual);
            for (term, count) in &terms.0 {
                let count = f32::from(*count);
                let weight = count * (SATURATION + 1.0) / (count + damping);
                postings.entry(*term).or_default().push((at, weight));
            }
        }
        Self { postings, count: texts.len() }
    }

    /// One for each text. It is 0 for a text that has no word of the query.
    pub(crate) fn scores(&self, query: &str) -> Vec<f32> {
        let mut scores = vec![0.0; self.count];
        for texts in query_terms(query).iter().filter_map(|term| self.postings.get(term)) {
            let having = texts.len() as f32;
            let rarity = ((self.count as f32 - having + 0.5) / (having + 0.5)).ln_1p();
            for (at, weight) in texts {
                if let Some(score) = scores.get_mut(*at as usize) {
                    *score += rarity * weight;
                }
            }
        }
        scores
    }
}
