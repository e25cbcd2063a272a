//! What an expression is compiled to.

use std::sync::Arc;

use crate::{path::Path, variables::Datum};

#[derive(Debug)]
pub(super) enum Instruction {
    Push(Arc<Datum>),
    Read {
        path: Path,
        offset: usize,
    },
    Apply(Operator),
    /// Assigns the top of the stack, and leaves it there as the assignment's value.
    Assign(Arc<str>),
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
}
