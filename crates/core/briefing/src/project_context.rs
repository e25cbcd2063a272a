//! Which of a repository's instruction files a run is given.

use crate::{glob::Glob, knowledge::loose::Loose};

pub(crate) const KNOWN: &str = ".clew.md, .hermes.md, HERMES.md, AGENTS.md, AGENTS.override.md, \
                                CLAUDE.md, .cursorrules, .cursor/rules/*.mdc";

/// In order of priority. Only the first that a repository has is loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Family {
    Own,
    Agents,
    Claude,
    Cursor,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct File<'a> {
    pub(crate) path: &'a str,
    pub(crate) text: &'a str,
    pub(crate) source: &'static str,
    /// `None` for one that was uploaded with the run.
    pub(crate) version: Option<i64>,
}

/// Its family, the folder that it speaks for, and its rank among that folder's files.
fn place(path: &str) -> Option<(Family, &str, u8)> {
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    Some(match name {
        ".clew.md" => (Family::Own, folder, 0),
        ".hermes.md" => (Family::Own, folder, 1),
        "HERMES.md" => (Family::Own, folder, 2),
        "AGENTS.override.md" => (Family::Agents, folder, 0),
        "AGENTS.md" => (Family::Agents, folder, 1),
        "CLAUDE.md" => (Family::Claude, folder, 0),
        ".cursorrules" => (Family::Cursor, folder, 0),
        _ if name.ends_with(".mdc") => {
            let (folder, _) = path.split_once(".cursor/rules/")?;
            (Family::Cursor, folder.trim_end_matches('/'), 1)
        }
        _ => return None,
    })
}

pub(crate) fn is_known(path: &str) -> bool {
    place(path).is_some()
}

/// `None` if the file is for a task that touches these paths. Otherwise it is a rule of Cursor's that
/// is only read on request, and this says what it is for. A task with no paths rules no glob out.
pub(crate) fn on_request(file: &File<'_>, paths: &[String]) -> Option<String> {
    let (_, folder, _) = place(file.path).filter(|_| file.path.ends_with(".mdc"))?;
    let rule = Loose::read(file.text);
    if !rule.has_fields() || rule.prose("alwaysApply").eq_ignore_ascii_case("true") {
        return None;
    }
    let written = rule.list("globs").unwrap_or_default();
    // Cursor's own form is no YAML, so quotes, brackets and comments may be left in it.
    let patterns = written.iter().filter_map(|it| it.split(" #").next());
    let patterns: Vec<_> = patterns.map(|it| it.trim_matches(['[', ']', '"', '\'', ' '])).collect();
    let all = || written.iter().map(String::as_str).chain(patterns.iter().copied());
    let globs: Vec<_> = all().filter_map(|it| Glob::new(it).ok()).collect();
    let exceptions: Vec<_> = all().filter_map(|it| Glob::new(it.strip_prefix('!')?).ok()).collect();
    let is_touched = |path: &String| {
        let within = path.strip_prefix(folder).and_then(|rest| rest.strip_prefix('/'));
        let spellings = || within.into_iter().chain([path.as_str()]);
        spellings().any(|path| globs.iter().any(|glob| glob.touches(path)))
            && !spellings().any(|path| exceptions.iter().any(|glob| glob.matches(path)))
    };
    if !globs.is_empty() && (paths.is_empty() || paths.iter().any(is_touched)) {
        return None;
    }
    Some(match (rule.prose("description"), patterns.join(", ")) {
        (description, globs) if !globs.is_empty() => format!("For {globs}. {description}"),
        (description, _) if !description.is_empty() => description,
        _ => "Only for when a person names it.".into(),
    })
}

/// Each file in the order in which it is shown, with why it is not, if it is not.
pub(crate) fn choose<'a>(
    files: Vec<File<'a>>,
    cwd: Option<&str>,
    platform: &str,
) -> Vec<(File<'a>, Option<&'static str>)> {
    let cwd = cwd.map(|cwd| format!("/{}/", cwd.replace('\\', "/")));
    let is_on_the_way = |file: &File<'_>, folder: &str| match &cwd {
        _ if folder.is_empty() => true,
        Some(cwd) => cwd.contains(&format!("/{folder}/")),
        // Whoever uploaded it has chosen it.
        None => file.version.is_none(),
    };
    let mut placed: Vec<_> =
        files.into_iter().filter_map(|it| Some((place(it.path)?, it))).collect();
    placed.retain(|((_, folder, _), file)| is_on_the_way(file, folder));
    placed.sort_by_key(|((family, folder, rank), file)| {
        (*family, folder.len(), *folder, *rank, file.path)
    });

    let first = placed.first().map(|((family, ..), _)| *family);
    let of_first = || placed.iter().map(|(place, _)| place).filter(|it| Some(it.0) == first);
    let nearest = of_first().next_back().map(|(_, folder, _)| *folder);
    let why_not = |(family, folder, rank): (Family, &str, u8)| match (family, platform) {
        _ if Some(family) != first => Some("a file of higher priority is there"),
        (Family::Claude, "claude-code") | (Family::Agents, "codex" | "cursor") => {
            Some("the client loads it itself")
        }
        (Family::Cursor, "cursor") => Some("the client loads it itself"),
        (Family::Own, _) if Some(folder) != nearest => Some("a nearer one is there"),
        (Family::Own | Family::Agents, _) if of_first().any(|it| it.1 == folder && it.2 < rank) => {
            Some("its folder has one that overrides it")
        }
        _ => None,
    };
    placed.iter().map(|(place, file)| (*file, why_not(*place))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(paths: &[&'static str], cwd: Option<&str>, platform: &str) -> Vec<&'static str> {
        let file = |path: &&'static str| File { path, text: "", source: "run", version: None };
        let chosen = choose(paths.iter().map(file).collect(), cwd, platform).into_iter();
        chosen.filter(|(_, why_not)| why_not.is_none()).map(|(file, _)| file.path).collect()
    }

    #[test]
    fn one_family_loads_along_the_way_to_the_working_folder() {
        let agents =
            ["api/AGENTS.md", "CLAUDE.md", "web/AGENTS.md", "api/AGENTS.override.md", "AGENTS.md"];
        let in_api = Some("/home/me/shop/api/src");
        assert_eq!(shown(&agents, in_api, ""), ["AGENTS.md", "api/AGENTS.override.md"]);
        assert_eq!(shown(&agents, in_api, "codex"), [""; 0]);
        assert_eq!(
            shown(&["AGENTS.md", ".clew.md", "api/HERMES.md"], in_api, ""),
            ["api/HERMES.md"]
        );
        let cursor = [".cursor/rules/b.mdc", ".cursorrules", ".cursor/rules/a.mdc"];
        assert_eq!(shown(&cursor, None, ""), [cursor[1], cursor[2], cursor[0]]);
    }
}
