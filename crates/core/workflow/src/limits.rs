//! The bounds on a definition and on one step, and the meter that enforces the latter.

use std::cell::Cell;

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

/// How deep arrays and objects nest, in a definition, an answer or a variable.
pub const MAX_JSON_DEPTH: usize = 64;
/// How deep template blocks and the parts of an expression nest.
pub const MAX_SYNTAX_DEPTH: usize = 64;
/// The size of a definition, as compact JSON.
pub const MAX_DEFINITION_BYTES: usize = 5 * MIB;
/// The nodes of one workflow.
pub const MAX_NODES: usize = 300;
/// What a run has written to its variables, open subgraphs included.
pub const MAX_CONTEXT_BYTES: usize = 10 * MIB;
/// The automatic nodes that one step passes.
pub const MAX_AUTOMATIC_NODES: usize = 10_000;
/// The text that one step renders.
pub const MAX_RENDERED_BYTES: usize = MIB;
/// The files of one materialize node.
pub const MAX_BUNDLE_BYTES: usize = 10 * MIB;
/// The subgraphs that are open inside one another.
pub const MAX_SUBGRAPH_DEPTH: usize = 100;
/// The branches of one parallel node, and of all those within them.
pub const MAX_BRANCHES: usize = 10_000;
/// The branches that have names, in one parallel node.
pub const MAX_NAMED_BRANCHES: usize = 100;
/// The parallel nodes that are open inside one another.
pub const MAX_BRANCH_DEPTH: u8 = 4;
/// The fan-outs of one run with no other pause between them. Their branches may need no agent at all.
pub const MAX_FAN_OUTS_IN_A_ROW: u16 = 1_000;
/// The outputs that a parallel node's result holds. The rest are only read in pages.
pub const MAX_JOINED_OUTPUT_BYTES: usize = 4 * MIB;
/// The requests that one step makes of its host.
pub const MAX_LOOKUPS: usize = 1_000;
/// The tags, comparisons and operators that one step evaluates. Handling data counts too.
pub const MAX_OPERATIONS: usize = 2_000_000;
/// The value of one note.
pub const MAX_NOTE_BYTES: usize = 100 * KIB;
/// The key of a note.
pub const MAX_NOTE_KEY_CHARS: usize = 100;
/// The tags of one note.
pub const MAX_NOTE_TAGS: usize = 10;
/// One tag of a note.
pub const MAX_NOTE_TAG_CHARS: usize = 50;

/// Copying or scanning this much data counts as one operation.
const BYTES_PER_OPERATION: usize = 64;

/// A limit that a step ran into. The text names the limit and the way out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Limit {
    #[error(
        "The step passed the limit of {MAX_AUTOMATIC_NODES} automatic nodes without reaching a \
         task or an end. Give the workflow's loop an exit condition, or a directive inside it."
    )]
    AutomaticNodes,
    #[error(
        "The step renders more than the limit of 1 MiB of text. Send shorter values, or print \
         less of them in the workflow."
    )]
    RenderedBytes,
    #[error(
        "The step needs more than the limit of {MAX_OPERATIONS} operations. Use fewer nested \
         #each blocks and fragments, or loop over less data."
    )]
    Operations,
    #[error(
        "The run's variables would pass the limit of 10 MiB. Keep large content in files, and \
         send their paths."
    )]
    ContextBytes,
    #[error("A value nests deeper than the limit of {MAX_JSON_DEPTH} levels. Flatten it.")]
    JsonDepth,
    #[error(
        "Subgraphs nest deeper than the limit of {MAX_SUBGRAPH_DEPTH}. Look for workflows that \
         call each other without an exit."
    )]
    SubgraphDepth,
    #[error(
        "The step reads more than the limit of {MAX_LOOKUPS} notes, playbooks and subgraphs, \
         counting notifications. Spread the work over several steps."
    )]
    Lookups,
}

/// What the work on this thread may still cost.
#[derive(Clone, Copy)]
enum Allowance {
    Unlimited,
    Operations(usize),
    Exceeded,
}

thread_local! {
    static ALLOWANCE: Cell<Allowance> = const { Cell::new(Allowance::Unlimited) };
}

/// Does `work`, unless the interpreter needs more than `operations` for it. Then it stops early,
/// and its result is thrown away.
///
/// What a template or a schema costs depends on the data, so it shows only on the way. A host tries
/// here on a thread that must stay responsive, and on `None` begins again on another.
pub fn if_cheap<T>(operations: usize, work: impl FnOnce() -> T) -> Option<T> {
    /// Restores the thread even if the work panics.
    struct Restore(Allowance);
    impl Drop for Restore {
        fn drop(&mut self) {
            ALLOWANCE.set(self.0);
        }
    }
    let _restore = Restore(ALLOWANCE.replace(Allowance::Operations(operations)));
    Some(work()).filter(|_| !matches!(ALLOWANCE.get(), Allowance::Exceeded))
}

/// `None` if the work is to stop, because it is not [cheap](if_cheap).
pub(crate) fn spend_allowance(operations: usize) -> Option<()> {
    let left = match ALLOWANCE.get() {
        Allowance::Unlimited => return Some(()),
        Allowance::Operations(left) => left.checked_sub(operations),
        Allowance::Exceeded => None,
    };
    ALLOWANCE.set(left.map_or(Allowance::Exceeded, Allowance::Operations));
    left.map(drop)
}

/// What one step has used so far.
#[derive(Debug, Default)]
pub(crate) struct Budget {
    automatic_nodes: usize,
    lookups: usize,
    operations: usize,
    rendered_bytes: usize,
    /// Set while the text that is rendered is not the step's own.
    other_limit: Option<usize>,
}

impl Budget {
    pub(crate) fn pass_automatic_node(&mut self) -> Result<(), Limit> {
        spend(&mut self.automatic_nodes, 1, MAX_AUTOMATIC_NODES, Limit::AutomaticNodes)
    }

    pub(crate) fn look_up(&mut self) -> Result<(), Limit> {
        spend(&mut self.lookups, 1, MAX_LOOKUPS, Limit::Lookups)
    }

    /// Counts one operation that handles `bytes` of data.
    pub(crate) fn operate(&mut self, bytes: usize) -> Result<(), Limit> {
        self.charge(1 + bytes / BYTES_PER_OPERATION)
    }

    pub(crate) fn charge(&mut self, operations: usize) -> Result<(), Limit> {
        spend_allowance(operations).ok_or(Limit::Operations)?;
        spend(&mut self.operations, operations, MAX_OPERATIONS, Limit::Operations)
    }

    pub(crate) fn render(&mut self, bytes: usize) -> Result<(), Limit> {
        let allowed = self.other_limit.unwrap_or(MAX_RENDERED_BYTES);
        spend(&mut self.rendered_bytes, bytes, allowed, Limit::RenderedBytes)?;
        self.operate(bytes)
    }

    pub(crate) fn rendered_bytes(&self) -> usize {
        self.rendered_bytes
    }

    /// Counts text from nothing, against another limit. Returns what the step has rendered.
    pub(crate) fn render_apart(&mut self, limit: usize) -> usize {
        self.other_limit = Some(limit);
        std::mem::take(&mut self.rendered_bytes)
    }

    pub(crate) fn resume_rendering(&mut self, rendered_bytes: usize) {
        self.other_limit = None;
        self.rendered_bytes = rendered_bytes;
    }

    /// Forgets text that was thrown away. The work of making it stays counted.
    pub(crate) fn rewind_rendered_bytes(&mut self, to: usize) {
        self.rendered_bytes = to;
    }
}

fn spend(used: &mut usize, amount: usize, allowed: usize, limit: Limit) -> Result<(), Limit> {
    *used = used.saturating_add(amount);
    if *used > allowed { Err(limit) } else { Ok(()) }
}
