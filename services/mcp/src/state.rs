//! What the endpoint keeps beside the [`Tools`].

use clew_tools::Tools;

#[derive(derive_more::Deref)]
pub struct Mcp {
    #[deref(forward)]
    pub(crate) tools: Tools,
    pub(crate) catalog_revision: i32,
    /// Browser origins that may call, besides the gateway's own.
    pub(crate) allowed_origins: Vec<String>,
}
