//! Telling a secret that is written out from the code that refers to one.
//!
//! `password=correct_horse` can be either. It is taken for a secret unless the text gives evidence
//! that it is code. How the value is spelt is none, since logs, exports and pages are redacted by the same rules.

use std::{cell::OnceCell, collections::HashSet, ops::Range, sync::LazyLock};

use regex::Regex;

use crate::text::{head, tail};

/// How far to look on each side of an assignment.
const AROUND_BYTES: usize = 200;
const NO_VALUES: [&str; 9] =
    ["None", "null", "nil", "True", "False", "true", "false", "undefined", "same-origin"];
const TYPES_WITH_DIGITS: [&str; 3] = ["Uint8Array", "Base64Bytes", "Base64Str"];
/// Objects that programs keep their settings in.
const HOLDERS: [&str; 22] = [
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
];

static SHAPES: LazyLock<Option<Shapes>> = LazyLock::new(|| Shapes::new().ok());

struct Shapes {
    /// Words of the trade that have digits in them.
    terms: Regex,
    /// One part of a name, between dots and underscores.
    words: Regex,
    /// An SQL statement, up to where it names a column.
    statement: Regex,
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
            statement: Regex::new(
                r"(?:UPDATE [^ ]+ SET|(?:FROM|SET) .* WHERE) (?:.*(?:,|AND|OR) )?$",
            )?,
            placeholder: Regex::new(
                r"^(?:(?i-u:(?:[a-z]{2,4}[-_])?(?:(?:your|paste|insert)[-_](?:[a-z]+[-_]){0,2}(?:key|token|secret|password)(?:[-_]here)?|x{6,}|\*{3,}|\.{3,})|placeholder|redacted)|%[A-Z_]+%|%\([a-z_]+\)s|%s|#\{(?:@?[a-z_.]+\}|ENV\[|ENV\.fetch\())$",
            )?,
            declaration: Regex::new(
                r"(?-u:\b)(?:(?:def|fn|func|function) [A-Za-z0-9_]*\(([^()]*)|(?:let|const|var) ([A-Za-z0-9_]+) ?[=:]|for ([A-Za-z0-9_]+) in |as ([A-Za-z0-9_]+):|import ([A-Za-z0-9_]+))|(?m:^)[ \t]*([A-Za-z0-9_]+) :?= ",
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
    /// The one before the value, as it is written. Empty if there is none.
    pub(super) quote: &'t str,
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
        let Assignment { at, sign, quote, value: span } = found;
        let written = self.text.get(span.clone())?;
        if written.starts_with(['$', '<', '{', '[', '/', '~', '*']) || written.starts_with("./") {
            return None;
        }
        if !quote.is_empty() {
            let is_harmless = self.follows_a_string(quote, span)
                || is_placeholder(written)
                || NO_VALUES.contains(&written);
            return (!is_harmless).then(|| span.clone());
        }
        let before = tail(self.text.get(..*at)?, AROUND_BYTES).trim_end_matches(is_in_name);
        let bare = written.trim_end_matches([')', ']', '}', ':', '!']);
        let is_code = written.contains(['(', '<', '{', '['])
            || is_placeholder(bare)
            || NO_VALUES.contains(&bare)
            || is_in_env(bare)
            || match *sign {
                "=" => {
                    let key = tail(self.text.get(..span.start - sign.len())?, AROUND_BYTES);
                    let key = key.rsplit(|c| !is_in_name(c)).next()?;
                    let after = head(self.text.get(span.start + bare.len()..)?, AROUND_BYTES);
                    self.refers(before, key, bare, after)
                }
                // Prose and type annotations are written so too.
                _ => {
                    !bare.contains(|c: char| c.is_ascii_digit())
                        || TYPES_WITH_DIGITS.contains(&bare)
                }
            };
        let is_in_brackets = last_line(before).contains(['(', '[', '{']);
        let secret =
            if is_in_brackets { written.trim_end_matches([')', ']', '}']) } else { written };
        (!is_code && !secret.is_empty()).then(|| span.start..span.start + secret.len())
    }

    /// In `"?token="+encode(it)` the quote ends a string, and code follows it.
    fn follows_a_string(&self, quote: &str, value: &Range<usize>) -> bool {
        let part = |range: Range<usize>| self.text.get(range).unwrap_or_default();
        let written = part(value.clone());
        let Some(code) = written.strip_prefix('+').or_else(|| written.strip_prefix(").")) else {
            return false;
        };
        let quotes = last_line(tail(part(0..value.start), AROUND_BYTES)).matches(quote).count();
        let is_enclosed =
            part(value.end..self.text.len()).starts_with(quote) && !code.ends_with(['+', '(']);
        quotes.is_multiple_of(2)
            && !is_enclosed
            && code.split(['(', ')', '+']).all(|it| it.is_empty() || is_name(it))
    }

    /// Whether the value in `key=value` is a variable or an attribute.
    fn refers(&self, before: &str, key: &str, value: &str, after: &str) -> bool {
        let Some(shapes) = &*SHAPES else { return false };
        if let Some(parameter) = value.strip_prefix([':', '@']) {
            return shapes.is_name(parameter) && shapes.statement.is_match(last_line(before));
        }
        let operand = value.trim_start_matches(['=', '>']);
        let chain = first_choice(operand).replace("?.", ".").replace("->", ".").replace("::", ".");
        if !shapes.is_name(&chain) {
            return false;
        }
        // After these, a value that is written out would be in quotes.
        if ["self.", "this.", "const ", "let "].iter().any(|it| before.ends_with(it))
            || (value.starts_with('=') && before.ends_with("if "))
        {
            return true;
        }
        let first = chain.split('.').next().unwrap_or_default();
        let is_setting = chain.contains('.') && HOLDERS.contains(&first);
        let key = key.replace('_', "");
        let has_key = chain.split('.').any(|it| it.replace('_', "").eq_ignore_ascii_case(&key));
        let opens = before.trim_end().ends_with(['(', ','])
            || before.ends_with("  ")
            || before.ends_with('\t');
        // `host=a,password=b,port=c` is a connection string.
        let goes_on = after.strip_prefix(',').is_some_and(|rest| {
            before.ends_with('(') || rest.chars().next().is_none_or(char::is_whitespace)
        });
        let is_argument = opens && (goes_on || after.trim_start().starts_with(')'));
        // A log prints an object as a call is written, so the place alone proves nothing.
        match is_argument || operand != value {
            true => is_setting || has_key || self.declared(shapes).contains(first),
            false => is_setting && has_key,
        }
    }

    fn declared(&self, shapes: &Shapes) -> &HashSet<&'t str> {
        self.declared.get_or_init(|| {
            let found = shapes.declaration.captures_iter(self.text);
            let lists = found.filter_map(|groups| groups.iter().skip(1).flatten().next());
            lists.flat_map(|list| list.as_str().split(|c| !is_in_name(c))).collect()
        })
    }
}

fn last_line(text: &str) -> &str {
    text.rsplit('\n').next().unwrap_or_default()
}

/// Without the fallback that follows `||` or `??`.
fn first_choice(value: &str) -> &str {
    value.split("||").flat_map(|it| it.split("??")).next().unwrap_or_default()
}

fn is_in_env(value: &str) -> bool {
    let value = first_choice(value);
    let name = ["process.env.", "import.meta.env."].iter().find_map(|it| value.strip_prefix(it));
    name.is_some_and(|name| name.chars().all(is_in_name))
}
