//! What an assembly has in common with those of other runs, and so need be stored only once.

use std::hash::{DefaultHasher, Hash, Hasher};

use clew_protocol::{BlockRecord, BlockState, Section};

use super::Assembly;

/// The blocks that hold only what an author, an administrator or Clew has written. Nothing that a run
/// brings may be in them, since their text can outlast the run.
const BLOCKS: [&str; 14] = [
    "identity",
    "rules",
    "precedence",
    "completion",
    "memory_guide",
    "search_guide",
    "skills_guide",
    "model",
    "platform",
    "catalog",
    "role",
    "directive",
    "pack",
    "memory_prompt",
];

const ITEM_PREFIXES: [&str; 3] = ["skill:", "standard:", "doc:"];

pub fn common_section(section: &Section) -> Option<Section> {
    if section.id != "on_request" {
        return BLOCKS.contains(&&*section.id).then(|| section.clone());
    }
    let lines = section.text.split_inclusive('\n').filter(|line| !line.starts_with("- `artifact:"));
    Some(Section { id: section.id.clone(), layer: section.layer, text: lines.collect() })
}

pub fn is_common_block(block: &BlockRecord) -> bool {
    BLOCKS.contains(&&*block.id) || is_item(block)
}

fn is_item(block: &BlockRecord) -> bool {
    ITEM_PREFIXES.iter().any(|prefix| block.id.starts_with(prefix))
}

impl Assembly {
    /// The same for steps that show the same items of knowledge. `None` if it shows none.
    pub fn knowledge_key(&self) -> Option<u64> {
        let is_shown = |block: &BlockRecord| is_item(block) && block.state != BlockState::Listed;
        let mut shown = self.manifest.blocks.iter().filter(|it| is_shown(it)).peekable();
        shown.peek()?;
        let mut hasher = DefaultHasher::new();
        // The brief takes room from the items, and so has each of them cut elsewhere.
        self.has_brief().hash(&mut hasher);
        shown.for_each(|block| block.id.hash(&mut hasher));
        Some(hasher.finish())
    }
}
