//! `xOrderedUniqueReferences`: items have unique ids, and refer only to earlier items.

use std::collections::HashSet;

use clew_json::{Node, js};
use jsonschema::{Keyword, ValidationError, paths::Location};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::instance::Packed;

pub const ORDERED_REFERENCES: &str = "xOrderedUniqueReferences";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an object")]
struct OrderedReferences {
    id_property: String,
    references_property: String,
}

pub(super) fn compile<'a>(
    _parent: &'a Map<String, Value>,
    settings: &'a Value,
    _location: Location,
) -> Result<Box<dyn for<'i> Keyword<'i, Packed>>, ValidationError<'a>> {
    match OrderedReferences::deserialize(settings) {
        Ok(keyword) => Ok(Box::new(keyword)),
        Err(error) => Err(ValidationError::schema(format!("{ORDERED_REFERENCES}: {error}"))),
    }
}

impl OrderedReferences {
    fn check(&self, list: Node<'_>) -> Result<(), String> {
        let mut earlier = HashSet::new();
        for (index, item) in list.items().enumerate() {
            let references = item.get(&self.references_property).unwrap_or_default();
            let mut references = references.items().map(js::stringify);
            if let Some(unknown) = references.find(|id| !earlier.contains(id)) {
                return Err(format!(
                    "item {index} may list only earlier items in {}, and lists {unknown}",
                    self.references_property
                ));
            }
            if let Some(id) = item.get(&self.id_property).map(js::stringify)
                && let Some(repeated) = earlier.replace(id)
            {
                return Err(format!(
                    "item {index} needs its own {}, and repeats {repeated}",
                    self.id_property
                ));
            }
        }
        Ok(())
    }
}

impl<'i> Keyword<'i, Packed> for OrderedReferences {
    fn validate(&self, instance: Node<'i>) -> Result<(), ValidationError<'i>> {
        self.check(instance).map_err(ValidationError::custom)
    }

    fn is_valid(&self, instance: Node<'i>) -> bool {
        self.check(instance).is_ok()
    }
}
