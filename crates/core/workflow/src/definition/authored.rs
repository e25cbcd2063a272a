//! A text of the author's.

use crate::{fault::Located, template::Template};

pub(crate) type Text = Located<Template>;
