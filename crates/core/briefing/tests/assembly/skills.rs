//! Skills as other agents load them.

use clew_briefing::{
    Home, Item, Kind,
    knowledge::{Folder, Sorted, Stake, StoredSkills},
};
use clew_protocol::TextFile;
use proptest::{collection::btree_map, prelude::*};
use serde_json::json;

use crate::support::{Run, entries, node, seeded, shelf, workflow};

fn folder(files: &[(impl AsRef<str>, impl AsRef<str>)]) -> Folder {
    let files = files
        .iter()
        .map(|(path, text)| TextFile { path: path.as_ref().into(), text: text.as_ref().into() });
    Folder { files: files.collect(), unread: Vec::new() }
}

/// Each item's kind and name, with its other files.
fn outline(sorted: &Sorted) -> Vec<String> {
    let files = |source: &clew_briefing::Source| -> String {
        source.files.keys().flat_map(|file| [" ", file]).collect()
    };
    sorted.sources.iter().map(|it| format!("{}:{}{}", it.kind, it.name, files(it))).collect()
}

#[test]
fn a_skill_is_found_wherever_it_is_with_the_files_that_are_nearest_to_it() {
    let paths = [
        ".agents/skills/lint/SKILL.md",
        "apps/web/.claude/skills/ship/SKILL.md",
        "apps/web/.claude/skills/ship/notes/skill.md",
        "docs/SKILL.md",
        "docs/guides/skill.md",
        "docs/samples/greet/SKILL.md",
        "docs/samples/greet/names.md",
        "skills/.beta/team:triage/skill.md",
        "suite/SKILL.md",
        "suite/inner/SKILL.md",
        "suite/inner/run.sh",
        "suite/run.sh",
    ];
    let sorted = folder(&paths.map(|path| (path, "Text"))).sort();
    assert_eq!(
        outline(&sorted),
        [
            "skill:greet names.md",
            "skill:inner run.sh",
            "skill:lint",
            "skill:ship notes/skill.md",
            "skill:suite run.sh",
            "skill:team-triage",
            "doc:SKILL",
            "doc:guides/skill",
        ]
    );
    let edited = folder(&[("skills/a/SKILL.md", "A"), ("skills/a/b/SKILL.md", "B")]);
    assert_eq!(outline(&edited.sort_as_one()), ["skill:a b/SKILL.md"]);
}

#[test]
fn any_front_matter_gives_a_name_and_a_description() {
    for (text, name, description) in [
        ("# Shipping\nTag it,\nthen push.\n\nMore.", "folder", "Tag it, then push."),
        ("---\n---\n# Shipping", "folder", "Shipping"),
        (
            "---\nname: Ship It (EU)\nwhen_to_use: On Fridays\n---\nTag.",
            "ship-it-eu",
            "Tag. On Fridays",
        ),
        ("---\nname: 发布\ndescription: 1.5\ntitle: [a]\n---", "发布", "1.5"),
        ("---\nname: [a, b]\ndescription: [TODO: say]\nmetadata: none\n---", "folder", "TODO: say"),
        (
            "---\nname: a\ndescription: Ships. Use for: tags,\n  and notes.\n---",
            "a",
            "Ships. Use for: tags, and notes.",
        ),
        (
            "---\ndescription: Ships\n  Use for: tags\nand notes\nname: a\n---",
            "a",
            "Ships Use for: tags and notes",
        ),
        ("---\ndescription: \"Say \"go\" in C:\\dir\"\n---", "folder", "Say \"go\" in C:\\dir"),
        (
            "---\nargument-hint: [tag] [note]\ndescription: |\n  Use: for: tags\n---",
            "folder",
            "Use: for: tags",
        ),
        ("---\nname: a\nname: b\ndescription:Ships\nhooks:\n\t- x\n---", "b", "Ships"),
        ("---\nname: a\ndescription: Ships\n\nTag it.", "a", "Ships"),
        (
            "---\ndescription: d\nallowed-tools: [Read, Bash]\nmetadata: {a: {b: [1]}}\n---",
            "folder",
            "d",
        ),
    ] {
        for text in [text.to_owned(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
            let shelf = shelf(entries(&Home::Tenant, &[("any/folder/SKILL.md", &text)]));
            let run = Run::start(&workflow(&[node("work", "end", json!({}))]), shelf, &json!({}));
            let index: String = run.with_scene(|it| it.skill_index(&it.redactor()).collect());
            assert_eq!(index, format!("- `skill:{name}@1`: {description}\n"), "{text}");
        }
    }
}

#[test]
fn what_is_too_large_costs_a_skill_only_that() {
    let main = format!("---\ndescription: {}\n---\n{}", "word ".repeat(300), "x".repeat(300_000));
    let mut files =
        vec![("a/SKILL.md".to_owned(), main), ("a/big.txt".into(), "x".repeat(2 << 20))];
    files.extend((0..2_001).map(|n| (format!("a/{n}.txt"), String::new())));
    files.push(("a/z.md".into(), "Kept".into()));
    let Sorted { sources, left_out, warnings, .. } = folder(&files).sort();
    assert!(left_out.is_empty() && sources[0].files.contains_key("z.md"));
    assert_eq!((sources[0].files.len(), &*warnings[0].path), (2_000, "a/big.txt"));
    assert!(warnings[1].message.starts_with("2 of its files"), "{warnings:?}");
    assert!(Item::check(&sources[0]).unwrap().warnings[0].contains("`description`"));
}

#[test]
fn copies_are_one_skill_and_namesakes_are_two() {
    let files = [
        (".claude/skills/ship/SKILL.md", "Ours"),
        (".agents/skills/ship/SKILL.md", "Ours"),
        ("plugins/web/skills/ship/SKILL.md", "Web"),
        ("vendor/web/skills/ship/SKILL.md", "Vendored"),
    ];
    let sorted = folder(&files).sort();
    assert_eq!(outline(&sorted), ["skill:2-web--ship", "skill:ship", "skill:web--ship"]);
    assert_eq!(sorted.warnings.len(), 2);

    let unread = vec![("skills/ship/SKILL.md".into(), "it is locked".into())];
    let sorted = Folder { unread, ..folder(&files[2..3]) }.sort();
    assert_eq!(
        outline(&sorted),
        ["skill:web--ship"],
        "it is not saved over the one that is left out"
    );
    assert_eq!(sorted.left_out[0].stake, Stake::Likely(Kind::Skill, "ship".into()));
}

/// Pushes each list of folders over those before it. Gives the names that the last push saves, each
/// with its folders, and then the paths that it leaves out. A folder with no text cannot be read.
fn after(pushes: &[&[(&str, &str)]]) -> Vec<String> {
    let (mut stored, mut outcome) = (StoredSkills::default(), Vec::new());
    for push in pushes {
        let mut pushed = Folder::default();
        for (folder, body) in *push {
            let (path, text) =
                (format!("{folder}/SKILL.md"), format!("---\nname: ship\n---\n{body}"));
            match *body {
                "" => pushed.unread.push((path, "it is locked".into())),
                _ => pushed.files.push(TextFile { path, text }),
            }
        }
        let Sorted { sources, left_out, homes, .. } = pushed.sort_over(&stored);
        for skill in &sources {
            stored.add(&skill.name, &Item::read(skill).unwrap(), Vec::new());
        }
        let named = homes.iter().map(|(name, folders)| format!("{name} {}", folders.join(" ")));
        outcome = named.chain(left_out.into_iter().map(|it| it.fault.path)).collect();
    }
    outcome
}

#[test]
fn a_stored_name_stays_with_its_skill() {
    let (db, api) = (("db/ship", "Db\n\nOne"), ("api/ship", "Api\n\nOne"));
    let both = ["api--ship api/ship", "ship db/ship"];
    assert_eq!(after(&[&[db], &[db, api]]), both);
    assert_eq!(after(&[&[db], &[(db.0, "Db\n\nTwo"), api]]), both);
    assert_eq!(after(&[&[db], &[db, api], &[(db.0, "New"), (api.0, "Newer")]]), both);
    assert_eq!(after(&[&[db], &[db, api], &[(api.0, "Alone")]]), [both[0]]);
    assert_eq!(after(&[&[db], &[db, api], &[("moved/ship", api.1)]]), ["api--ship moved/ship"]);
    assert_eq!(after(&[&[db], &[("moved/ship", "New")]]), ["ship moved/ship"]);
    assert_eq!(after(&[&[db], &[(db.0, "New"), api]]), ["api/ship/SKILL.md", "db/ship/SKILL.md"]);

    let (first, locked, second) = (("a", "A"), ("a", ""), ("b", "B"));
    assert_eq!(after(&[&[first, second], &[locked, second]]), ["b--ship b", "a/SKILL.md"]);
    assert_eq!(after(&[&[first], &[locked, second]]), ["b/SKILL.md", "a/SKILL.md"]);

    let versions = [("p/1.9.0/ship", "Old"), ("p/1.10.0/ship", "New")];
    assert_eq!(after(&[&versions[..1], &versions]), ["ship p/1.10.0/ship"]);

    let copies = |top, other| [("skills/ship", top), (".agents/skills/ship", other)];
    let (one, two) = ("Db\n\nOne", "Db\n\nTwo");
    let parted = ["agents--ship .agents/skills/ship", "ship skills/ship"];
    assert_eq!(after(&[&copies(one, one), &copies(two, one)]), parted);
    assert_eq!(
        after(&[&copies(one, one), &copies(one, two), &copies(two, two)]),
        ["ship skills/ship .agents/skills/ship"]
    );
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn every_skill_is_stored_and_keeps_its_name_when_it_is_pulled_and_pushed(
        skills in btree_map(
            "((skills|\\.a|B|b--a|я|-)/){1,3}SKILL\\.md",
            "(---\n)?(---\n|name: |description: |metadata:|a|b--a|: |- |[\\[\\]{}*'\",#я🧶]|\n|  ){0,16}",
            1..6,
        ),
    ) {
        let files: Vec<_> = skills.iter().zip(0..).map(|((path, text), n)| (path, format!("{text}\n---\n{n}"))).collect();
        let sorted = folder(&files).sort();
        prop_assert_eq!(sorted.sources.len(), files.len());
        prop_assert!(sorted.sources.iter().all(|source| Item::check(source).is_ok()));
        let pulled: Vec<_> = sorted.sources.iter().map(|it| (it.stored_path(), &it.text)).collect();
        prop_assert_eq!(outline(&folder(&pulled).sort()), outline(&sorted));
    }
}
