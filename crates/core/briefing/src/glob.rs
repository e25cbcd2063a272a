//! Patterns for paths, as in a `.gitignore`: one without a slash matches in any folder.

const MAX_BYTES: usize = 200;
/// Matching tries every combination of the alternatives in braces.
const MAX_COMBINATIONS: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Glob {
    pattern: String,
    /// The same with its square brackets as text, since `app/[id]/` is a common name of a folder.
    bracketed: Option<String>,
    /// How many bytes at each end are plain text. Most paths are ruled out by those.
    prefix: usize,
    suffix: usize,
}

impl Glob {
    pub(crate) fn new(written: &str) -> Result<Self, String> {
        let combinations = written.split('{').skip(1).map(|group| group.split(',').count());
        if written.len() > MAX_BYTES
            || combinations.fold(1, usize::saturating_mul) > MAX_COMBINATIONS
        {
            return Err("a pattern is too long, or has too many alternatives. Split it".into());
        }
        fast_glob::validate(written).map_err(|error| format!("`{written}` is no glob: {error}"))?;
        if written.starts_with('!') {
            return Err(format!("`{written}` is negated. List the paths that it is for"));
        }
        let is_anchored = written.trim_end_matches('/').contains('/');
        let (before, after) =
            (if is_anchored { "" } else { "**/" }, if written.ends_with('/') { "**" } else { "" });
        let pattern = format!("{before}{}{after}", relative(written));
        let is_special = |c| "*?[]{}\\".contains(c);
        let prefix = pattern.find(is_special).unwrap_or(pattern.len());
        let suffix = pattern.rsplit(|c| is_special(c) || c == '/').next().map_or(0, str::len);
        let bracketed =
            pattern.contains('[').then(|| pattern.replace('[', "\\[").replace(']', "\\]"));
        Ok(Self { pattern, bracketed, prefix, suffix })
    }

    pub(crate) fn matches(&self, path: &str) -> bool {
        let mut readings = self.bracketed.iter().chain([&self.pattern]);
        is_within(path, &self.pattern)
            || (path.ends_with(self.end())
                && path.starts_with(self.start().trim_end_matches('/'))
                && readings.any(|pattern| fast_glob::glob_match(pattern, path)))
    }

    /// Whether it matches `path`, or could match something that `path` stands for, as a folder or
    /// as a pattern with `*`.
    pub(crate) fn touches(&self, path: &str) -> bool {
        is_within(&self.pattern, path.trim_end_matches('/'))
            || self.matches(path)
            || self.overlaps(path)
    }

    /// It goes by the plain text at the ends of both, and so may say yes too often.
    fn overlaps(&self, pattern: &str) -> bool {
        let Some((start, rest)) = pattern.split_once('*') else { return false };
        let end = rest.rsplit(['*', '?', '}', '/']).next().unwrap_or_default();
        let is_plain = self.prefix == self.pattern.len();
        let may_be_folder = is_plain && rest.starts_with('*') && !self.end().contains('.');
        (self.start().starts_with(start) || (!is_plain && start.starts_with(self.start())))
            && (may_be_folder || self.end().ends_with(end) || end.ends_with(self.end()))
    }

    fn end(&self) -> &str {
        self.pattern.get(self.pattern.len() - self.suffix..).unwrap_or_default()
    }

    fn start(&self) -> &str {
        self.pattern.get(..self.prefix).unwrap_or_default()
    }
}

fn is_within(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder).is_some_and(|rest| rest.starts_with('/'))
}

fn relative(path: &str) -> &str {
    path.trim_start_matches("./").trim_start_matches('/')
}

/// With forward slashes, and nothing before its first name.
pub(crate) fn normal_path(path: &str) -> String {
    relative(&path.trim().replace('\\', "/")).to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_as_people_mean_it() {
        for (pattern, path, matches, touches) in [
            ("*.rs", "src/a/b.rs", true, true),
            ("*.{ts,tsx}", "web/a.tsx", true, true),
            ("src/*.rs", "src/a/b.rs", false, false),
            ("./src/api/**", "src/api/v1/a.rs", true, true),
            ("src/api", "src/api/a.rs", true, true),
            ("docs/", "site/docs/a.md", true, true),
            ("**/Makefile", "Makefile", true, true),
            ("src/api/**/*.rs", "src", false, true),
            ("src/**/*.py", "src/**", false, true),
            ("src/**/*.py", "src/api/*", false, true),
            ("src/api", "src/**/*.py", false, true),
            ("src/**/*.py", "src/**/*.rs", false, false),
            ("src/**/*.py", "web/**", false, false),
            ("app/[id]/*.tsx", "app/[id]/page.tsx", true, true),
            ("app/[[...all]]/*.tsx", "app/[[...all]]/page.tsx", true, true),
            ("app/[id]/*.tsx", "app/[id]", false, true),
            ("*.[ch]", "a.h", true, true),
            ("src/api/**", "src/apiary/a.rs", false, false),
        ] {
            let glob = Glob::new(pattern).unwrap();
            assert_eq!((glob.matches(path), glob.touches(path)), (matches, touches), "{pattern}");
        }
        assert!(Glob::new("*.{js").is_err() && Glob::new(&"{a,b,c}".repeat(5)).is_err());
    }
}
