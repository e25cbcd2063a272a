//! Knowledge as people write it: a folder of Markdown files with front matter.

mod copies;
mod folder;
mod front_matter;
mod item;
mod layout;
pub(crate) mod loose;
mod namesakes;
mod policy;
mod skill;
mod source;
mod stored;

pub(crate) use self::item::Axes;
pub use self::{
    folder::{DENIED, Folder, LeftOut, MAX_SKILL_FILE_BYTES, Sorted, Stake},
    item::Item,
    layout::{Layout, PLACES, Place, SKILL_FILE, is_markdown, is_safe_path},
    policy::{Log, Policy},
    source::{Fault, Kind, Source},
    stored::StoredSkills,
};
