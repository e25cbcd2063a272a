//! Telling a secret that is written out from the code that refers to one.
//!
//! `password=correct_horse` can be either. It is taken for a secret unless both its place and its
//! name show that it is code, since logs, exports and pages are redacted by the same rules.

use std::{cell::OnceCell, collections::HashSet, ops::Range, sync::LazyLock};

use regex::Regex;

use crate::text::{head, tail};

/// How far to look on each side of an assignment.
const AROUND_BYTES: usize = 200;
const NO_VALUES: [&str; 9] =
    ["None", "null", "nil", "True", "False", "true", "false", "undefined", "same-origin"];
/// Objects that programs keep their settings in.
const HOLDERS: [&str; 24] = [
    "self",
    "this",
    "cls",
    "settings",
    "config",
    "cfg",
    "conf",
    "options",
    "opts",
    "args",
    "params",
    "props",
    "env",
    "os",
    "process",
    "import",
    "secrets",
    "credentials",
    "creds",
    "request",
    "req",
    "ctx",
    "var",
    "local",
];

static SHAPES: LazyLock<Option<Shapes>> = LazyLock::new(|| Shapes::new().ok());

struct Shapes {
    /// Words of the trade that have digits in them.
    terms: Regex,
    /// One part of a name, between dots and underscores.
    words: Regex,
    /// A name with a word in it that says that it holds a secret.
    telling: Regex,
    placeholder: Regex,
    /// The groups hold names that the text declares.
    declaration: Regex,
}

impl Shapes {
    fn new() -> Result<Self, regex::Error> {
        Ok(Self {
            terms: Regex::new(
                r"(?i-u)oauth[12]|auth0|base(?:32|64)|b64|sha(?:1|256|512)|md5|utf8|u?int(?:8|16|32|64)|aes(?:128|256)|x509|ed25519|k8s|ec2|(?:\b|_)(?:s3|v[1-9])(?:\b|_)",
            )?,
            words: Regex::new(
                r"^(?:[a-z]?|[A-Z]{1,20}|(?:[A-Z]{0,5}[a-z]{2,20})(?:[A-Z]{1,5}[a-z]{2,20})*[A-Z]{0,4})$",
            )?,
            telling: Regex::new(
                r"(?:^|_)(?i-u:key|token|secret|password|passwd|passphrase|pass|pwd|cred(?:ential)?s?|auth|jwt)(?:_|$)|[a-z](?:Key|Token|Secret|Password|Pass|Cred)",
            )?,
            placeholder: Regex::new(
                r"^(?:(?i-u:(?:[a-z]{2,4}[-_])?(?:your[-_][a-z_-]+|[a-z_-]+[-_]here|x{6,}|\*{3,}|\.{3,})|placeholder|redacted)|[A-Z_]+_(?:API_KEY|ACCESS_KEY|TOKEN)|%[A-Za-z_]+%|%\([a-z_]+\)s|%s|#\{.*)$",
            )?,
            declaration: Regex::new(
                r"(?-u:\b)(?:(?:def|fn|func|function) [A-Za-z0-9_]*\(([^()]*)|(?:let|const|var|for|as|import) ([A-Za-z0-9_]+))|(?m:^)[ \t]*([A-Za-z0-9_]+) :?= ",
            )?,
        })
    }

    /// Whether it is made of words, as a name in a program is and a random string is not.
    fn is_name(&self, text: &str) -> bool {
        text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && self.terms.replace_all(text, "_").split(['.', '_']).all(|it| self.words.is_match(it))
    }
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

pub(super) fn is_name(text: &str) -> bool {
    SHAPES.as_ref().is_some_and(|shapes| shapes.is_name(text))
}

/// Whether it stands where a reader is to put their own value.
pub(super) fn is_placeholder(value: &str) -> bool {
    SHAPES.as_ref().is_some_and(|shapes| shapes.placeholder.is_match(value))
}

/// Something that follows a name such as `password`.
pub(super) struct Assignment<'t> {
    /// Where that name, or its end, begins.
    pub(super) at: usize,
    pub(super) sign: &'t str,
    pub(super) is_quoted: bool,
    pub(super) value: Range<usize>,
}

/// A text that is searched for secrets.
pub(super) struct Searched<'t> {
    text: &'t str,
    declared: OnceCell<HashSet<&'t str>>,
}

impl<'t> Searched<'t> {
    pub(super) fn new(text: &'t str) -> Self {
        Self { text, declared: OnceCell::new() }
    }

    /// Where the secret is, if the value is one.
    pub(super) fn secret(&self, found: &Assignment<'_>) -> Option<Range<usize>> {
        let Assignment { at, sign, is_quoted, value: span } = found;
        let written = self.text.get(span.clone())?;
        if written.starts_with(['$', '<', '{', '[', '/', '~', '*']) || written.starts_with("./") {
            return None;
        }
        if *is_quoted {
            // In `"token="+encode(it)` the quote ends a string.
            let goes_on = written.strip_prefix('+').or_else(|| written.strip_prefix(")."));
            let is_code =
                goes_on.and_then(|it| it.split(['(', ')', '+']).next()).is_some_and(is_name);
            let is_harmless = is_code || is_placeholder(written) || NO_VALUES.contains(&written);
            return (!is_harmless).then(|| span.clone());
        }
        let before = tail(self.text.get(..*at)?, AROUND_BYTES).trim_end_matches(is_in_name);
        let bare = written.trim_end_matches([')', ']', '}', ':', '!']);
        let is_code = written.contains(['(', '<', '{', '['])
            || written.contains("::")
            || is_placeholder(bare)
            || NO_VALUES.contains(&bare)
            || match *sign {
                "=" => self.refers(
                    before,
                    bare,
                    head(self.text.get(span.start + bare.len()..)?, AROUND_BYTES),
                ),
                // Prose and type annotations are written so too.
                _ => {
                    !bare.contains(|c: char| c.is_ascii_digit()) || is_name(bare) || is_in_env(bare)
                }
            };
        let is_in_brackets = before.rsplit('\n').next()?.contains(['(', '[', '{']);
        let secret =
            if is_in_brackets { written.trim_end_matches([')', ']', '}']) } else { written };
        (!is_code && !secret.is_empty()).then(|| span.start..span.start + secret.len())
    }

    /// Whether the value in `name=value` is a variable or an attribute.
    fn refers(&self, before: &str, value: &str, after: &str) -> bool {
        let Some(shapes) = &*SHAPES else { return false };
        let compared = value.trim_start_matches(['=', '>']);
        let chain = compared.replace("?.", ".").replace("->", ".");
        let chain = chain.split("||").flat_map(|it| it.split("??")).next().unwrap_or_default();
        if !shapes.is_name(chain) {
            return is_in_env(chain);
        }
        let (first, last) = (chain.split('.').next(), chain.rsplit('.').next().unwrap_or_default());
        let (first, is_attribute) = (first.unwrap_or_default(), chain.contains('.'));
        let is_telling = shapes.telling.is_match(last);
        let is_compound = last.contains(|c: char| c == '_' || c.is_ascii_uppercase());
        if is_attribute && (HOLDERS.contains(&first) || (is_telling && is_compound)) {
            return true;
        }
        let opens = before.trim_end().ends_with(['(', ','])
            || before.ends_with("  ")
            || before.ends_with('\t');
        // `host=a,password=b,port=c` is a connection string.
        let goes_on = after.strip_prefix(',').is_some_and(|rest| {
            before.ends_with('(') || rest.chars().next().is_none_or(char::is_whitespace)
        });
        let is_argument = opens && (goes_on || after.trim_start().starts_with(')'));
        let is_in_code = is_argument
            || compared != value
            || ["self.", "this.", "const ", "let ", "var "].iter().any(|it| before.ends_with(it));
        is_in_code && (is_telling || self.declared(shapes).contains(first))
    }

    fn declared(&self, shapes: &Shapes) -> &HashSet<&'t str> {
        self.declared.get_or_init(|| {
            let found = shapes.declaration.captures_iter(self.text);
            let lists = found.filter_map(|groups| groups.iter().skip(1).flatten().next());
            lists.flat_map(|list| list.as_str().split(|c| !is_in_name(c))).collect()
        })
    }
}

fn is_in_env(value: &str) -> bool {
    let name = ["process.env.", "import.meta.env."].iter().find_map(|it| value.strip_prefix(it));
    name.is_some_and(|name| name.chars().all(is_in_name))
}
