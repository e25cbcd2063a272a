//! A large body of knowledge, made up by rule.

use serde_json::json;

pub const KNOWLEDGE_ITEMS: usize = 5_000;
pub const STACKS: [&str; 5] = ["rust", "typescript", "python", "go", "java"];

pub struct KnowledgeFile {
    /// `skill`, `standard` or `doc`.
    pub kind: &'static str,
    pub name: String,
    pub text: String,
}

impl KnowledgeFile {
    /// A fifth are skills and a fifth standards. Of the documents, a third apply to every task.
    pub fn numbered(at: usize) -> Self {
        let (name, stack) = (format!("item-{at}"), STACKS.get(at / 5 % 5).unwrap_or(&""));
        let paths = format!("services/s{}/**/*.rs", at / 25 % 40);
        let (kind, fields) = match at % 5 {
            0 => {
                let metadata = json!({"clew/stacks": stack, "clew/paths": paths});
                ("skill", json!({"name": name, "description": prose(at, 20), "metadata": metadata}))
            }
            1 => {
                let severity = if at.is_multiple_of(2) { "required" } else { "recommended" };
                (
                    "standard",
                    json!({"severity": severity, "scope": {"stacks": stack, "paths": paths}}),
                )
            }
            2 => ("doc", json!({})),
            3 => ("doc", json!({"stacks": stack})),
            _ => ("doc", json!({"paths": paths})),
        };
        Self { kind, name, text: format!("---\n{fields}\n---\n{}", prose(at, 400)) }
    }

    pub fn path(&self) -> String {
        match self.kind {
            "skill" => format!("skills/{}/SKILL.md", self.name),
            kind => format!("{kind}s/{}.md", self.name),
        }
    }
}

/// Of a vocabulary in which a few words are common and most are rare.
pub fn prose(seed: usize, words: usize) -> String {
    // A generator with a long period, or all texts would be parts of one, and compress to nothing.
    let mut state = seed as u64;
    let word = |_| {
        state =
            state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        let drawn = (state >> 33) % 9_973;
        format!("word{} ", drawn * drawn / 20_000)
    };
    (0..words).map(word).collect()
}
