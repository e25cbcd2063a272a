//! A part of a run that seldom changes, and so is stored apart from what each step rewrites.

use std::sync::Arc;

#[derive(Debug, Clone, Default, derive_more::Deref)]
pub(super) struct Paged<T> {
    #[deref(forward)]
    value: Arc<T>,
    /// The stored page that holds it as it is now, once there is one.
    pub(super) page: Option<i64>,
}

impl<T: Clone> Paged<T> {
    pub(super) fn new(value: T, page: Option<i64>) -> Self {
        Self { value: Arc::new(value), page }
    }

    pub(super) fn edit(&mut self) -> &mut T {
        self.page = None;
        Arc::make_mut(&mut self.value)
    }
}
