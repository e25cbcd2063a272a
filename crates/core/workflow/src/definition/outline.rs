//! The `progress` section: an outline of the workflow in a few blocks, for display.

use super::Text;
use crate::{
    fault::{Located, Place},
    path::Path,
};

#[derive(Debug)]
pub(crate) struct Outline {
    pub(crate) title: Option<Text>,
    pub(crate) goal: Option<Text>,
    pub(crate) facts: Vec<Fact>,
    pub(crate) blocks: Vec<Block>,
}

#[derive(Debug)]
pub(crate) struct Fact {
    pub(crate) label: Text,
    pub(crate) value: Text,
    pub(crate) tone: Option<String>,
}

#[derive(Debug)]
pub(crate) struct Block {
    pub(crate) id: Located<String>,
    pub(crate) label: Text,
    pub(crate) has_summary: bool,
    pub(crate) content: Content,
    pub(crate) list: Option<PlanPaths>,
    pub(crate) next: Option<Located<String>>,
}

#[derive(Debug, Default)]
pub(crate) struct Content {
    pub(crate) summary: Option<Text>,
    pub(crate) outcome: Option<Text>,
    pub(crate) next: Option<Text>,
    pub(crate) details: Vec<Text>,
}

/// Where a run keeps the list that a block works through.
#[derive(Debug)]
pub(crate) struct PlanPaths {
    pub(crate) items: Option<Path>,
    pub(crate) current: Option<Path>,
    pub(crate) done: Option<Path>,
    pub(crate) total: Option<Path>,
    /// Within an item.
    pub(crate) title: Option<Path>,
    /// The value of `current` at the first item.
    pub(crate) index_base: usize,
}

/// What a node says about its place in the outline.
#[derive(Debug, Default)]
pub(crate) struct NodeOutline {
    pub(crate) block: Option<Located<String>>,
    /// These replace the block's own while the run waits on the node.
    pub(crate) active_label: Option<Text>,
    pub(crate) active_content: Content,
    /// The first of the node's fields that need an outline.
    pub(crate) first_field: Option<Place>,
}

impl Outline {
    pub(crate) fn texts(&self) -> impl Iterator<Item = &Text> {
        let facts = self.facts.iter().flat_map(|fact| [&fact.label, &fact.value]);
        let blocks = self.blocks.iter().flat_map(Block::texts);
        self.title.iter().chain(&self.goal).chain(facts).chain(blocks)
    }
}

impl Block {
    pub(crate) fn texts(&self) -> impl Iterator<Item = &Text> {
        self.content.texts().chain([&self.label])
    }
}

impl Content {
    fn texts(&self) -> impl Iterator<Item = &Text> {
        self.summary.iter().chain(&self.outcome).chain(&self.next).chain(&self.details)
    }
}

impl NodeOutline {
    pub(crate) fn texts(&self) -> impl Iterator<Item = &Text> {
        self.active_label.iter().chain(self.active_content.texts())
    }
}
