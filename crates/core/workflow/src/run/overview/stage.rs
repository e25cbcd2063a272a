//! The little of an outline that an agent is shown with its steps. It holds none of the run's
//! values but counts, so it costs no rendering and has nothing to hide from anybody.

use super::Plan;
use crate::{Environment, RunState, Workflow, definition::Block, text::clip};

const MAX_LABEL_CHARS: usize = 40;

/// The block that a run is in.
#[derive(Debug, PartialEq, Eq)]
pub struct Position {
    /// Counted from 1.
    pub number: usize,
    pub total: usize,
    pub label: String,
    /// How many items of its list are done, and how many there are.
    pub items: Option<(usize, usize)>,
}

impl Workflow {
    /// The label of each block of the outline.
    pub fn stages(&self) -> Vec<String> {
        self.outline.iter().flat_map(|outline| &outline.blocks).map(label).collect()
    }
}

impl RunState {
    /// `environment` is made only for a block that has a list.
    pub fn position(&self, environment: impl FnOnce() -> Environment) -> Option<Position> {
        let blocks = &self.root.program.workflow.outline.as_ref()?.blocks;
        let (number, block) = (1..).zip(blocks).find(|(_, block)| self.root.node.is_in(block))?;
        let plan =
            block.list.as_ref().and_then(|it| Plan::read(it, &self.root.scope(&environment())));
        let items = plan.map(|plan| (plan.done, plan.total));
        Some(Position { number, total: blocks.len(), label: label(block), items })
    }
}

/// The id stands in for a label that shows values.
fn label(block: &Block) -> String {
    let text = block.label.item.plain().unwrap_or(&block.id.item);
    clip(text.trim(), MAX_LABEL_CHARS).replace(char::is_control, " ")
}
