//! What every service needs: settings, shutdown, and each tenant's share of calls, threads and memory.

mod company;
mod gate;
mod memory;
mod offload;
mod process;
mod reference;
mod settings;
mod shares;
mod sources;
mod tries;
mod values;

pub use gate::{Gate, Place};
pub use memory::{Bulk, MAX_JSON_VALUES, count_arrival, room_for_request, room_for_stored};
pub use offload::{is_large, offload, offload_if_large};
pub use process::Shutdown;
pub use reference::settings_reference;
pub use settings::Settings;
pub use shares::{Share, Shares};
pub use sources::{Sensitive, SettingError};
pub use tries::Tries;
pub use values::{Endpoint, PublicUrl, is_loopback};
