//! Small helpers for reading source text and for wording messages.

use std::borrow::Cow;

/// A position in a text, for the hand-written parsers.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Scanner<'a> {
    length: usize,
    rest: &'a str,
}

impl<'a> Scanner<'a> {
    pub(crate) fn new(source: &'a str) -> Self {
        Self { length: source.len(), rest: source }
    }

    pub(crate) fn offset(&self) -> usize {
        self.length - self.rest.len()
    }

    pub(crate) fn rest(&self) -> &'a str {
        self.rest
    }

    pub(crate) fn peek(&self) -> Option<char> {
        self.rest.chars().next()
    }

    /// The text consumed since `earlier`, a copy of this scanner.
    pub(crate) fn since(&self, earlier: Self) -> &'a str {
        earlier.rest.get(..self.offset() - earlier.offset()).unwrap_or_default()
    }

    /// Consumes `expected` if it comes next.
    pub(crate) fn eat(&mut self, expected: &str) -> bool {
        self.expect(expected).is_some()
    }

    pub(crate) fn expect(&mut self, expected: &str) -> Option<()> {
        self.rest = self.rest.strip_prefix(expected)?;
        Some(())
    }

    pub(crate) fn next_char(&mut self) -> Option<char> {
        let mut chars = self.rest.chars();
        let next = chars.next();
        self.rest = chars.as_str();
        next
    }

    pub(crate) fn take_while(&mut self, accept: impl Fn(char) -> bool) -> &'a str {
        let start = *self;
        self.rest = self.rest.trim_start_matches(accept);
        self.since(start)
    }

    /// Consumes a name that starts with a letter or `_` and goes on with what `accept` allows.
    pub(crate) fn name(&mut self, accept: impl Fn(char) -> bool) -> Option<&'a str> {
        self.peek().filter(|c| c.is_ascii_alphabetic() || *c == '_')?;
        Some(self.take_while(accept))
    }

    /// Runs `read`, and consumes nothing unless it succeeds.
    pub(crate) fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut ahead = *self;
        let found = read(&mut ahead)?;
        *self = ahead;
        Some(found)
    }
}

pub(crate) fn is_word_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

pub(crate) fn is_key_char(c: char) -> bool {
    is_word_char(c) || c == '-'
}

/// Whether the text matches `[A-Za-z0-9_-]+`.
pub(crate) fn is_key(text: &str) -> bool {
    !text.is_empty() && text.chars().all(is_key_char)
}

/// Whether the text matches `[a-z0-9-]+`.
pub(crate) fn is_slug(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'))
}

/// Whether the text matches `[a-z0-9][a-z0-9-]*`.
pub(crate) fn is_id(text: &str) -> bool {
    is_slug(text) && !text.starts_with('-')
}

pub(crate) fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|b| b.is_ascii_digit())
}

/// The path with `/` between its parts, if it is relative and has no empty, `.` or `..` part.
pub(crate) fn plain_path(written: &str) -> Option<String> {
    let path = written.replace('\\', "/");
    let has_drive =
        matches!(path.as_bytes(), [letter, b':', b'/', ..] if letter.is_ascii_alphabetic());
    let has_odd_part = path.split('/').any(|part| matches!(part, "" | "." | ".."));
    (!has_drive && !has_odd_part && !path.contains('\0')).then_some(path)
}

/// Whether `name`, ignoring case, is one of `words` or ends with one after `_`, `-` or `.`.
pub(crate) fn ends_with_word(name: &str, words: &[&str]) -> bool {
    let last = name.rsplit(['_', '-', '.']).next().unwrap_or(name);
    words.iter().any(|word| last.eq_ignore_ascii_case(word))
}

/// Cuts a text to `max_chars`, so that a message stays short whatever it quotes.
pub(crate) fn clip(text: &str, max_chars: usize) -> Cow<'_, str> {
    match text.char_indices().nth(max_chars).and_then(|(end, _)| text.get(..end)) {
        Some(start) => format!("{start}…").into(),
        None => text.into(),
    }
}

/// Lists the first few names, separated by commas.
pub(crate) fn list<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    const SHOWN: usize = 32;
    let mut names = names.into_iter();
    let mut shown: Vec<_> = names.by_ref().take(SHOWN).map(|name| clip(name, 64)).collect();
    shown.extend(names.next().map(|_| "…".into()));
    if shown.is_empty() { "none".to_owned() } else { shown.join(", ") }
}

/// Puts "Did you mean …?" before `advice` when `written` looks like a typo of a known name.
pub(crate) fn suggest<'a>(
    written: &str,
    known: impl IntoIterator<Item = &'a str>,
    advice: &str,
) -> String {
    // Comparing names is quadratic, so both their length and their number are capped.
    const LONGEST: usize = 64;
    const CANDIDATES: usize = 500;
    let tolerance = (written.len() / 3).clamp(1, 3);
    let closest = known
        .into_iter()
        .take(CANDIDATES)
        .filter(|name| name.len() <= LONGEST && name.len().abs_diff(written.len()) <= tolerance)
        .map(|name| (strsim::osa_distance(&name.to_lowercase(), &written.to_lowercase()), name))
        .filter(|(distance, _)| *distance <= tolerance)
        .min_by_key(|(distance, _)| *distance);
    match closest {
        Some((_, name)) => format!("Did you mean \"{name}\"? {advice}"),
        None => advice.to_owned(),
    }
}
