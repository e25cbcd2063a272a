//! The tools' names, descriptions and schemas. They are compiled in, and no setting changes them.

use std::sync::LazyLock;

use clew_protocol::Audience;
use serde::Deserialize;
use serde_json::{
    Map, Value,
    value::{RawValue, to_raw_value},
};

/// Rises with each change to `catalog.json` or `variants.json`, which makes every client reconnect
/// once. Changes are additive, since some clients keep their old list for hours all the same.
pub const CATALOG_REVISION: i32 = 4;

static PLAIN: LazyLock<Catalog> = LazyLock::new(|| Catalog::advising(&[]));

/// A model's variant follows its agent's, and has that one's advice too.
static VARIANTS: LazyLock<Vec<(Variant, Catalog)>> = LazyLock::new(|| {
    let all: Vec<Variant> = serde_json::from_str(include_str!("variants.json")).unwrap_or_default();
    let build = |variant: &Variant| {
        let (agent, model) = (Some(variant.agent.as_str()), variant.model.as_deref());
        let applying: Vec<_> = all.iter().filter(|other| other.suits(agent, model)).collect();
        (variant.clone(), Catalog::advising(&applying))
    };
    all.iter().map(build).collect()
});

/// Sentences that end some tools' descriptions, for the habits of one agent or model.
#[derive(Clone, Deserialize)]
struct Variant {
    agent: String,
    /// A part of the model's name.
    model: Option<String>,
    advice: Map<String, Value>,
}

impl Variant {
    fn suits(&self, agent: Option<&str>, model: Option<&str>) -> bool {
        agent == Some(&self.agent)
            && self.model.as_ref().is_none_or(|part| model.is_some_and(|name| name.contains(part)))
    }
}

pub struct Catalog {
    pub tools: Vec<Value>,
    pub serialized: Box<RawValue>,
}

impl Catalog {
    fn advising(variants: &[&Variant]) -> Self {
        let mut tools: Vec<Value> =
            serde_json::from_str(include_str!("catalog.json")).unwrap_or_default();
        for (name, advice) in variants.iter().flat_map(|variant| &variant.advice) {
            let tool =
                tools.iter_mut().find(|tool| tool.get("name").is_some_and(|own| own == name));
            if let Some(Value::String(text)) = tool.and_then(|tool| tool.get_mut("description")) {
                text.extend([" ", advice.as_str().unwrap_or_default()]);
            }
        }
        Self { serialized: to_raw_value(&tools).unwrap_or_default(), tools }
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tool {
    List,
    Start,
    Step,
    Session,
    Manage,
    Lock,
    Settings,
    Notes,
    Context,
    Artifacts,
    Token,
    Help,
}

impl Tool {
    pub fn named(name: &str) -> Option<Self> {
        Self::deserialize(serde::de::value::StrDeserializer::<serde::de::value::Error>::new(name))
            .ok()
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::List => "list",
            Self::Start => "start",
            Self::Step => "step",
            Self::Session => "session",
            Self::Manage => "manage",
            Self::Lock => "lock",
            Self::Settings => "settings",
            Self::Context => "context",
            Self::Notes => "notes",
            Self::Artifacts => "artifacts",
            Self::Token => "token",
            Self::Help => "help",
        }
    }
}

pub fn catalog(audience: &Audience) -> &'static Catalog {
    let suiting =
        VARIANTS.iter().rfind(|(variant, _)| variant.suits(audience.agent(), audience.model()));
    suiting.map_or(&PLAIN, |(_, catalog)| catalog)
}

#[cfg(test)]
mod tests {
    use sha2::{Digest, Sha256};

    use super::*;

    /// The hash of the catalog with all of its variants, at each revision. Add a line; never edit one.
    const HASHES: &[&str] = &[
        "d8522a0d69820479a1c3849f0b9a1cda20aa73c07a197da431e15e80e37184d0",
        "10b973ac7bb1834034205ad4d7d6bf3aaef705473cdeb0e05586667e8b2f6753",
        "53a5abb6e36aad0ba75f4d93c8d8ce23d0818420ef8a43b0a144a3037cbe7597",
        "bf43101c2257715e47a5d55deba1d8b428acda2551fc1c503c3c8a541365b570",
    ];

    fn all() -> impl Iterator<Item = &'static Catalog> {
        VARIANTS.iter().map(|(_, catalog)| catalog).chain([&*PLAIN])
    }

    #[test]
    fn the_catalog_changes_only_with_its_revision() {
        let whom =
            VARIANTS.iter().map(|(Variant { agent, model, .. }, _)| format!("{agent} {model:?}"));
        let text: String =
            whom.chain(all().map(|catalog| catalog.serialized.to_string())).collect();
        assert_eq!(HASHES.len(), CATALOG_REVISION as usize);
        assert_eq!(hex::encode(Sha256::digest(text)), *HASHES.last().unwrap());
    }

    #[test]
    fn each_variant_is_chosen_for_its_audience_and_gives_all_of_its_advice() {
        assert!(!VARIANTS.is_empty());
        for (variant, _) in VARIANTS.iter() {
            let chosen = catalog(&Audience::new(Some(&variant.agent), variant.model.as_deref()));
            for advice in variant.advice.values() {
                assert!(chosen.serialized.get().contains(advice.as_str().unwrap()), "{advice}");
            }
        }
    }

    #[test]
    fn the_catalog_is_one_that_every_client_accepts() {
        assert!(all().all(|catalog| (1_000..13_600).contains(&catalog.serialized.get().len())));
        for tool in all().flat_map(|catalog| &catalog.tools) {
            let name = tool["name"].as_str().unwrap();
            assert!(Tool::named(name).is_some(), "{name} has no handler");
            assert!(tool["description"].as_str().unwrap().len() <= 2_048, "{name} would be cut");
            for hint in ["readOnlyHint", "destructiveHint", "idempotentHint"] {
                assert!(tool["annotations"][hint].is_boolean(), "{name} lacks {hint}");
            }
            assert_eq!(tool["inputSchema"]["type"], "object");
            assert_plain(name, &tool["inputSchema"]);
        }
    }

    /// Model APIs and editors refuse anything cleverer.
    fn assert_plain(path: &str, schema: &Value) {
        assert!(schema["type"].is_string(), "{path} needs one explicit type");
        for keyword in ["oneOf", "anyOf", "allOf", "$ref"] {
            assert!(schema.get(keyword).is_none(), "{path} uses {keyword}");
        }
        if schema["type"] == "array" {
            assert_plain(&format!("{path}[]"), &schema["items"]);
        }
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            assert_plain(&format!("{path}.{name}"), property);
        }
    }
}
