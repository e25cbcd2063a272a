//! What a trigger means, with no I/O and no clock.
//!
//! A [`Schedule`] gives due times. A [`Delivery`] that is [verified](Delivery::verify) gives an
//! [`Event`]. A [`Definition`] [judges](Definition::judge) either, which gives an [`Order`], and
//! [`next_move`] says what to do about that as things stand.

mod definition;
mod event;
mod judge;
mod moves;
mod read;
mod schedule;
mod sender;
mod signature;

pub use definition::{Action, Definition, Origin, Start};
pub use event::{Event, Unreadable};
pub use judge::{Deed, Order, Verdict};
pub use moves::{Move, next_move};
pub use read::{Saved, cause_and_fix, parse_overlap, read};
pub use schedule::{Due, Schedule};
pub use signature::{Delivery, Forged, Verified, check_secret};
