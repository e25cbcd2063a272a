//! Taking secrets out of text.

mod code;

use std::{
    borrow::Cow,
    collections::BTreeSet,
    ops::Range,
    sync::{
        Arc, LazyLock,
        atomic::{AtomicUsize, Ordering},
    },
};

use aho_corasick::{AhoCorasick, BuildError, MatchKind};
use clew_json::{Json, Node};
use hmac::{Hmac, KeyInit, Mac};
use regex::{Captures, Regex, RegexBuilder};
use serde_json::{Map, Value};
use sha2::Sha256;

use self::code::{Assignment, Searched, is_name, is_placeholder};
use crate::text::head;

const MIN_SECRET_CHARS: usize = 8;
const MIN_ENTROPY_BITS: f64 = 4.0;
const MAX_COMPILED_BYTES: usize = 1 << 20;
const SECRET_NAMES: &str = r"(?i-u:password|passwd|passphrase|secret|token|credentials?|(?:api|access|private|secret)[_-]?key)";

/// Where the secret in a match is, if it has one.
type Confirm = fn(&Captures<'_>, &Searched<'_>) -> Option<Range<usize>>;

struct Rule {
    kind: &'static str,
    regex: Regex,
    confirm: Confirm,
}

/// The most telling first.
static RULES: LazyLock<Vec<Rule>> = LazyLock::new(|| {
    let vendors = [
        r"clew_[0-9a-f]{40}",
        r"gh[pousr]_[A-Za-z0-9]{30,}|github_pat_[A-Za-z0-9_]{30,}|glpat-[A-Za-z0-9_-]{20,}",
        r"sk-[A-Za-z0-9_-]{0,20}[A-Za-z0-9]{16}[A-Za-z0-9_-]*|sk-ant-[A-Za-z0-9_-]{20,}",
        r"sk-proj-[A-Za-z0-9_-]{20,}|[sr]k_(?:live|test)_[A-Za-z0-9]{16,}|whsec_[A-Za-z0-9+/=]{20,}",
        r"xox[abeprs]-[A-Za-z0-9-]{10,}|hooks\.slack\.com/services/[A-Za-z0-9/]{20,}",
        r"(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[A-Za-z0-9_-]{35}",
        r"(?:npm|hf)_[A-Za-z0-9]{30,}|pypi-[A-Za-z0-9_-]{50,}|(?:bot)?[0-9]{8,10}:AA[A-Za-z0-9_-]{33}",
    ];
    // JSON that is cut short, or too large to parse, is read as text. Its quotes are escaped then.
    let assigned = r#"(?:\\*["'])?(?<sign>[ \t]*[:=][ \t]*)(?<quote>(?:\\*["'])?)"#;
    let word = r#"[^\s"'`,;&]{7,}[^\s"'`,;&\\]"#;
    let always: Confirm = |found, _| span(found);
    let rules: [(_, String, Confirm); _] = [
        (
            "key",
            r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?s:.*?)(?:-----END [A-Z ]*-----|\z)".into(),
            always,
        ),
        // Printed as JSON, the line break before a token ends in a letter.
        ("token", format!(r"(?:\\[nrt]|(?-u:\b))(?<it>{})", vendors.join("|")), always),
        ("jwt", r"eyJ[A-Za-z0-9_-]{8,}\.eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]*".into(), always),
        (
            "bearer",
            r"(?i-u:bearer|authorization: basic) +(?<it>[A-Za-z0-9._~+/=-]{16,})".into(),
            |found, _| span(found).filter(|_| is_no_word(found)),
        ),
        ("password", r"://[^\s/:@]*:(?<it>[^\s/@\[$<{][^\s/@]*)@".into(), |found, _| {
            span(found).filter(|_| !is_placeholder(group(found, "it")))
        }),
        ("assignment", format!("{SECRET_NAMES}{assigned}(?<it>{word})"), written_out),
        // With a type between the name and the value, or with the signs of Go and PHP.
        (
            "assignment",
            format!(
                r#"{SECRET_NAMES}(?:["'] *=>|[ \t]*:=|:[ \t]*[A-Za-z&][A-Za-z0-9_.&'|?<>\[\] ]{{0,40}}=)[ \t]*(?<quote>\\*["'])(?<it>{word})"#
            ),
            written_out,
        ),
        // A field of such JSON, as Clew stores it.
        ("assignment", format!(r#"{SECRET_NAMES}":"(?<it>(?:[^"\\\n]|\\.){{8,}})"#), always),
        (
            "entropy",
            format!(r"[A-Za-z0-9_]{assigned}(?<it>[A-Za-z0-9+/_=-]{{32,}})"),
            |found, _| span(found).filter(|_| is_random(found)),
        ),
    ];
    let compile = |(kind, pattern, confirm): (_, String, Confirm)| {
        Some(Rule { kind, regex: Regex::new(&pattern).ok()?, confirm })
    };
    rules.into_iter().filter_map(compile).collect()
});
static MARKER: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"\[REDACTED:[a-z]{1,12}:[0-9a-f]{8}\]").ok());
static SECRET_FIELD: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(&format!("{SECRET_NAMES}$")).ok());

fn group<'t>(found: &Captures<'t>, name: &str) -> &'t str {
    found.name(name).map_or("", |group| group.as_str())
}

/// Of the group `it`, or else of the whole match.
fn span(found: &Captures<'_>) -> Option<Range<usize>> {
    found.name("it").or(found.get(0)).map(|secret| secret.range())
}

fn is_no_word(found: &Captures<'_>) -> bool {
    let value = group(found, "it");
    value.chars().skip(1).any(|c| c.is_ascii_digit() || c.is_ascii_uppercase())
        && !is_placeholder(value)
}

fn written_out(found: &Captures<'_>, text: &Searched<'_>) -> Option<Range<usize>> {
    text.secret(&Assignment {
        at: found.get_match().start(),
        sign: group(found, "sign"),
        quote: group(found, "quote"),
        value: span(found)?,
    })
}

/// A field that is named like a secret is taken to be one, whatever it looks like.
fn is_secret_field(name: &str, text: &str) -> bool {
    let is_marker = |marker: &Regex| marker.find(text).is_some_and(|it| it.len() == text.len());
    text.len() >= MIN_SECRET_CHARS
        && SECRET_FIELD.as_ref().is_some_and(|names| names.is_match(name))
        && !MARKER.as_ref().is_some_and(is_marker)
}

/// The name that a field's value goes by. Some objects have it in a field beside the value.
fn name_of<'a>(field: &'a str, object: Node<'a>) -> &'a str {
    let beside = match field {
        "value" => object.get("name"),
        "variableValue" => object.get("variableName"),
        _ => None,
    };
    beside.and_then(Node::as_str).unwrap_or(field)
}

fn is_random(found: &Captures<'_>) -> bool {
    let value = group(found, "it");
    let is_hash = value.chars().all(|c| c.is_ascii_hexdigit() || c == '-')
        || ["sha1-", "sha256-", "sha384-", "sha512-"].iter().any(|name| value.starts_with(name));
    let is_word = |part: &str| part.len() > 2 && part.chars().all(|c| c.is_ascii_lowercase());
    let is_path =
        value.starts_with('/') || value.split(['/', '-', '_']).filter(|p| is_word(p)).count() > 1;
    let is_port = group(found, "sign") == ":"
        && value.split_once('/').is_some_and(|(port, _)| port.parse::<u16>().is_ok());
    // The name of a class, as in `factory = SomeOAuth2Thing`.
    let is_code = || {
        group(found, "sign") == " = "
            && group(found, "quote").is_empty()
            && !value.contains('_')
            && is_name(value)
    };
    !is_hash
        && !is_port
        && !is_path
        && value.contains(|c: char| c.is_ascii_digit())
        && entropy(value) >= MIN_ENTROPY_BITS
        && !is_code()
}

/// In bits for each character.
fn entropy(text: &str) -> f64 {
    let mut bytes = text.as_bytes().to_vec();
    bytes.sort_unstable();
    let shares = bytes.chunk_by(|a, b| a == b).map(|run| run.len() as f64 / text.len() as f64);
    shares.map(|share| -share * share.log2()).sum()
}

/// The text as it is read, and where each of its bytes came from.
fn unescape(text: &str) -> (String, Vec<usize>) {
    const ENTITIES: [(&str, char); 6] = [
        ("&amp;", '&'),
        ("&lt;", '<'),
        ("&gt;", '>'),
        ("&quot;", '"'),
        ("&#39;", '\''),
        ("&#x27;", '\''),
    ];
    let (mut plain, mut origins, mut rest) = (String::new(), Vec::new(), text);
    while let Some(first) = rest.chars().next() {
        let escaped = rest.chars().nth(1).filter(|c| first == '\\' && c.is_ascii_punctuation());
        let entity = || {
            ENTITIES
                .iter()
                .find(|(name, _)| rest.starts_with(name))
                .map(|(name, c)| (*c, name.len()))
        };
        let (meant, length) =
            escaped.map(|c| (c, 2)).or_else(entity).unwrap_or((first, first.len_utf8()));
        plain.push(meant);
        origins.resize(plain.len(), text.len() - rest.len());
        rest = rest.get(length..).unwrap_or_default();
    }
    (plain, origins)
}

/// A user's pattern. Matching takes linear time, so only its size needs a limit.
pub(crate) fn user_regex(pattern: &str) -> Result<Regex, String> {
    let built = RegexBuilder::new(pattern).multi_line(true).size_limit(MAX_COMPILED_BYTES).build();
    built.map_err(|error| {
        let cause = error.to_string();
        let cause = cause.lines().last().unwrap_or_default().trim_start_matches("error: ");
        format!("`{}` is no regular expression: {cause}", head(pattern, 100))
    })
}

/// What counts as a secret besides the built-in patterns.
#[derive(Clone, Debug, Default)]
pub struct Patterns {
    registered: Vec<String>,
    /// What was a secret in one place, and so is one wherever it is repeated.
    known: Option<AhoCorasick>,
    custom: Vec<Regex>,
}

impl Patterns {
    /// Secrets of under eight characters, and patterns that do not compile, are passed over.
    pub fn new(registered: &[String], custom: &[String]) -> Self {
        let is_long = |secret: &&String| secret.chars().count() >= MIN_SECRET_CHARS;
        Self {
            registered: registered.iter().filter(is_long).cloned().collect(),
            known: None,
            custom: custom.iter().filter_map(|pattern| user_regex(pattern).ok()).collect(),
        }
    }

    /// Adds the secrets in `value` to `found`.
    pub fn gather(&self, value: Node<'_>, found: &mut BTreeSet<String>) {
        if let Node::String(text) = value {
            let secrets = self.find(text).into_iter().filter_map(|(span, _)| text.get(span));
            found.extend(secrets.map(String::from));
        }
        for (key, field) in value.fields() {
            let named = field.as_str().filter(|text| is_secret_field(name_of(key, value), text));
            found.extend(named.map(String::from));
        }
        value.children().for_each(|child| self.gather(child, found));
    }

    /// These patterns, and the texts themselves, also as JSON prints them. A template can print a
    /// password with nothing beside it that a pattern would know it by.
    pub fn knowing(&self, secrets: &BTreeSet<String>) -> Result<Self, BuildError> {
        let mut spellings = BTreeSet::new();
        for secret in secrets.iter().filter(|it| it.chars().count() >= MIN_SECRET_CHARS) {
            let json = Value::from(secret.as_str()).to_string();
            spellings.extend(json.get(1..json.len() - 1).map(String::from));
            spellings.insert(secret.clone());
        }
        let known = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(spellings);
        Ok(Self { known: Some(known?), ..self.clone() })
    }

    /// In order, and apart. Secrets that overlap become one.
    pub(crate) fn find(&self, text: &str) -> Vec<(Range<usize>, &'static str)> {
        // Blanked out byte for byte, so that no marker is taken for a secret.
        let blank = |marker: &Captures<'_>| "\n".repeat(marker.get_match().len());
        let text = MARKER.as_ref().map_or(text.into(), |marker| marker.replace_all(text, blank));
        let (text, mut found) = (&*text, Vec::new());
        for secret in &self.registered {
            found.extend(
                text.match_indices(secret).map(|(at, _)| (at..at + secret.len(), "secret")),
            );
        }
        let searched = Searched::new(text);
        for rule in RULES.iter().filter(|rule| rule.regex.is_match(text)) {
            let secrets = rule.regex.captures_iter(text);
            let secrets = secrets.filter_map(|groups| (rule.confirm)(&groups, &searched));
            found.extend(secrets.map(|secret| (secret, rule.kind)));
        }
        for regex in &self.custom {
            let secrets = regex.find_iter(text).filter(|secret| !secret.is_empty());
            found.extend(secrets.map(|secret| (secret.range(), "custom")));
        }
        let repeated = self.known.iter().flat_map(|known| known.find_iter(text));
        found.extend(repeated.map(|secret| (secret.range(), "secret")));
        found.sort_by_key(|(span, _)| span.start);
        found.dedup_by(|(later, _), (earlier, _)| {
            let overlaps = later.start < earlier.end;
            earlier.end = if overlaps { earlier.end.max(later.end) } else { earlier.end };
            overlaps
        });
        found
    }
}

/// Replaces each secret with `[REDACTED:kind:hash]`. Under one key, one secret has one marker.
#[derive(Debug)]
pub struct Redactor {
    patterns: Arc<Patterns>,
    key: String,
    count: AtomicUsize,
}

impl Redactor {
    /// `key` must not be known to whoever reads the markers, or they could test guesses.
    pub fn new(patterns: Arc<Patterns>, key: &str) -> Self {
        Self { patterns, key: key.into(), count: AtomicUsize::new(0) }
    }

    /// How many secrets it has taken out so far.
    pub fn count(&self) -> usize {
        self.count.load(Ordering::Relaxed)
    }

    pub fn text<'t>(&self, text: &'t str) -> Cow<'t, str> {
        self.replace(text, self.patterns.find(text))
    }

    /// Markdown or HTML, in which escapes may have broken a secret up.
    pub fn markup(&self, text: &str) -> String {
        let (plain, origins) = unescape(text);
        let origin = |at: usize| origins.get(at).copied().unwrap_or(text.len());
        let secrets = self.patterns.find(&plain).into_iter();
        let secrets = secrets.map(|(span, kind)| (origin(span.start)..origin(span.end), kind));
        self.text(&self.replace(text, secrets.collect())).into_owned()
    }

    fn replace<'t>(&self, text: &'t str, secrets: Vec<(Range<usize>, &str)>) -> Cow<'t, str> {
        if secrets.is_empty() {
            return text.into();
        }
        let (mut clean, mut done) = (String::with_capacity(text.len()), 0);
        for (span, kind) in secrets {
            clean.push_str(text.get(done..span.start).unwrap_or_default());
            done = span.end;
            clean.push_str(&self.marker(kind, text.get(span).unwrap_or_default()));
        }
        (clean + text.get(done..).unwrap_or_default()).into()
    }

    pub fn in_place(&self, text: &mut String) {
        if let Cow::Owned(clean) = self.text(text) {
            *text = clean;
        }
    }

    /// Every string and key in it.
    pub fn json(&self, value: Node<'_>) -> Json {
        match value {
            Node::String(text) => Node::String(&self.text(text)).into(),
            Node::Array(items) => Json::array(items.iter().map(|item| self.json(item))),
            Node::Object(fields) => Json::object(
                fields
                    .iter()
                    .map(|(key, it)| (self.text(key), self.named(name_of(key, value), it))),
            ),
            other => other.into(),
        }
    }

    pub fn value(&self, value: Value) -> Value {
        self.json(Json::from(value).node()).node().to_value()
    }

    pub fn fields(&self, fields: Map<String, Value>) -> Map<String, Value> {
        let clean = self.json(Json::from(Value::Object(fields)).node());
        clean.node().fields().map(|(key, value)| (key.into(), value.to_value())).collect()
    }

    /// A value that goes by this name.
    pub fn field(&self, name: &str, value: Value) -> Value {
        self.named(name, Json::from(value).node()).node().to_value()
    }

    fn named(&self, name: &str, value: Node<'_>) -> Json {
        let clean = self.json(value);
        match clean.node() {
            Node::String(text) if is_secret_field(name, text) => {
                Node::String(&self.marker("assignment", text)).into()
            }
            _ => clean,
        }
    }

    fn marker(&self, kind: &str, secret: &str) -> String {
        self.count.fetch_add(1, Ordering::Relaxed);
        let mac = Hmac::<Sha256>::new_from_slice(self.key.as_bytes());
        let hash = mac.map(|mac| hex::encode(mac.chain_update(secret).finalize().into_bytes()));
        format!("[REDACTED:{kind}:{}]", head(&hash.unwrap_or_default(), 8))
    }
}
