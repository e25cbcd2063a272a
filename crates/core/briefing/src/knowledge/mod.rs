//! Knowledge as people write it: a folder of Markdown files with front matter.

mod folder;
mod front_matter;
mod item;
mod policy;
mod source;

pub(crate) use self::item::Axes;
pub use self::{
    folder::{is_safe_path, sort_into_items},
    item::Item,
    policy::{Log, Policy},
    source::{Fault, Kind, Source},
};
