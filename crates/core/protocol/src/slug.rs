//! The names that appear in references: lowercase letters, digits and inner hyphens.

use std::ops::RangeInclusive;

use crate::{Problem, Result, excerpt};

/// The handle under which built-in workflows appear. No person can have it.
pub const BUILTIN_HANDLE: &str = "clew";

pub fn is_slug(text: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    !text.is_empty() && text.bytes().all(allowed) && !text.starts_with('-') && !text.ends_with('-')
}

pub fn check_slug(field: &str, text: &str, length: RangeInclusive<usize>) -> Result<()> {
    if is_slug(text) && length.contains(&text.len()) {
        return Ok(());
    }
    Err(Problem::invalid(format!(
        "`{field}` must be {} to {} lowercase letters, digits and hyphens, with no hyphen at \
         either end. '{}' is not.",
        length.start(),
        length.end(),
        excerpt(text, 100),
    )))
}

/// The nearest slug to `text` that has this length. `filler` lengthens one that is too short.
pub fn slugify(text: &str, length: RangeInclusive<usize>, filler: &str) -> String {
    let text = deunicode::deunicode(text);
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut slug = words.collect::<Vec<_>>().join("-").to_ascii_lowercase();
    if slug.len() < *length.start() {
        slug = format!("{slug}-{filler}");
    }
    slug.truncate(*length.end());
    slug.trim_matches('-').to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_becomes_a_slug() {
        let cases = [
            ("Bench Loop", "bench-loop"),
            ("  QA!  ", "qa-workflow"),
            ("Проверка", "proverka"),
            ("?", "workflow"),
            ("release notes: v2 final", "release-notes"),
        ];
        for (text, expected) in cases {
            let slug = slugify(text, 4..=14, "workflow");
            assert_eq!(slug, expected);
            assert!(check_slug("slug", &slug, 4..=14).is_ok());
        }
    }

    #[test]
    fn near_misses_are_refused() {
        for text in ["abc", "-abcd", "abcd-", "Abcd", "ab_cd", "ab/cd", "ab\0cd"] {
            assert!(check_slug("slug", text, 4..=80).is_err(), "{text}");
        }
    }
}
