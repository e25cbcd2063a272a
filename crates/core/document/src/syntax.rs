//! JSON or YAML.

use std::{ffi::OsStr, path::Path};

use serde_json::Value;

use crate::yaml;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    Json,
    Yaml,
}

impl Syntax {
    pub fn of_path(path: &Path) -> Option<Self> {
        match path.extension().and_then(OsStr::to_str)?.to_ascii_lowercase().as_str() {
            "json" | "jsonc" => Some(Self::Json),
            "yaml" | "yml" => Some(Self::Yaml),
            _ => None,
        }
    }

    /// JSON opens with a bracket or a comment. A Markdown fence gets its advice there too.
    pub fn of_text(text: &str) -> Self {
        if text.trim_start().starts_with(['{', '[', '/', '`']) { Self::Json } else { Self::Yaml }
    }

    /// The text of a file that reads as `value`.
    pub fn write(self, value: &Value) -> String {
        match self {
            Self::Json => format!("{value:#}\n"),
            Self::Yaml => yaml::write(value),
        }
    }
}
