//! Knowledge files as people save them.

use clew_briefing::{Home, Item, Source, knowledge::Folder};
use clew_protocol::TextFile;
use proptest::prelude::*;
use serde_json::json;

use crate::support::{Run, entries, node, seeded, shelf, workflow};

fn read(path: &str, text: &str) -> Result<Item, String> {
    let files = vec![TextFile { path: path.into(), text: text.into() }];
    let sorted = Folder { files, unread: Vec::new() }.sort();
    match sorted.left_out.first() {
        Some(left_out) => Err(left_out.fault.to_string()),
        None => Item::check(&sorted.sources[0]).map_err(|fault| fault.to_string()),
    }
}

#[test]
fn what_only_dresses_a_file_changes_nothing() {
    let clean = "---\nseverity: required\nscope:\n  stacks: [go, rust]\n  paths: ['*.{rs,go}']\n---\n# Errors\nNo panics.\n";
    let shown = |text: &str, stack: &str| {
        let shelf = shelf(entries(&Home::Tenant, &[("standards/errors.md", text)]));
        let start = json!({"scope": {"stacks": [stack], "paths": ["a/b.rs"]}});
        Run::start(&workflow(&[node("work", "end", json!({}))]), shelf, &start).section("pack")
    };
    assert!(shown(clean, "rust").contains("Errors (REQUIRED standard)"));
    for dressed in [
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        clean.replace('\n', "\r"),
        clean.replace("  ", "\u{a0}\u{a0}"),
        format!("\n\n{}\n\n", clean.replace("---\n", "--- \t\n")),
        clean.replace("[go, rust]", "Go, Rust").replace("['*.{rs,go}']", "*.{rs,go}"),
        clean.replace(" ['*.{rs,go}']", "\n    - *.rs").replace("required", "Required # for now"),
    ] {
        assert_eq!(
            (shown(&dressed, "rust"), shown(&dressed, "java")),
            (shown(clean, "rust"), String::new()),
            "{dressed:?}"
        );
    }
}

#[test]
fn a_skill_loads_as_other_tools_write_it() {
    for description in
        ["Use when: a PR #12 is open", ">\n  Folded\n  text", "\"Quoted: yes\"", "2024"]
    {
        let fields =
            "license: MIT\nallowed-tools: Bash(git:*) Read\nmodel: any\nmetadata:\n  version: 1.0";
        let text = format!(
            "---\nname: pr\ndescription: {description}\n{fields}\n---\n{}",
            "line\n".repeat(501)
        );
        assert_eq!(read("skills/pr/SKILL.md", &text).unwrap().warnings.len(), 1, "{description}");
        assert_eq!(Source::of_skill(&text).unwrap().name, "pr");
    }
}

#[test]
fn a_fault_names_its_file_and_its_fix() {
    for (path, text, says) in [
        ("skills/a/SKILL.md", "---\nmetadata:\n  clew/paths: '*.{js'\n---", "no glob"),
        ("skills/a/SKILL.md", "---\nmetadata:\n  clew/kinds: [a\n---", "`clew/` fields"),
        ("docs/a.md", "---\ntitle: a\n", "never closed"),
        ("skills/a/notes.md", "", "no SKILL.md"),
        ("docs/a.md", "\n---\ntags: a\ntags: b\n---", "line 4, column 1"),
        ("docs/../a.md", "", "relative"),
        ("standards/a.md", "---\nseverity: must\n---", "required, recommended"),
        (
            "standards/a.md",
            "---\nverification: {check: {mustnot: x}}\n---",
            "`mustnot` is not a known field",
        ),
        ("standards/a.md", "---\nverification: {check: {must: '('}}\n---", "no regular expression"),
        ("prompts/protocol.md", "Mine", "only be appended to"),
        ("prompts/rulse.md", "Mine", "rules"),
        ("policy.yaml", "budget: {stepBytes: 5}", "from 1000"),
        ("policy.yaml", "redactAnswer: true", "redactAnswers"),
        ("notes/a.md", "", "Move it"),
    ] {
        let fault = read(path, text).unwrap_err();
        assert!(fault.starts_with(path) && fault.contains(says), "{fault}");
    }
}

proptest! {
    #![proptest_config(seeded(512))]

    #[test]
    fn any_front_matter_is_read_or_refused_by_name(
        path in "skills/a/SKILL\\.md|standards/a\\.md|docs/a\\.md|prompts/rules\\.md|policy\\.yaml",
        text in "(---\n|name: a\n|description|paths|scope|: |- |[\\[\\]{}*'\",#я🧶]|\n|  ){0,24}",
    ) {
        prop_assert!(read(&path, &text).err().is_none_or(|fault| fault.starts_with(&path)));
    }
}
