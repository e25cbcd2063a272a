//! Which agent and model will read an answer. It is what the client says, and grants nothing.

use serde::{Deserialize, Serialize};

const MAX_MODEL_CHARS: usize = 100;

/// How the names of clients begin, and the agent that each is.
const CLIENTS: [(&str, &str); 6] = [
    ("claude", "claude"),
    ("chatgpt", "chatgpt"),
    ("openai", "chatgpt"),
    ("gemini", "gemini"),
    ("google ai", "gemini"),
    ("cursor", "cursor"),
];

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Audience {
    agent: Option<String>,
    model: Option<String>,
}

impl Audience {
    /// A model counts only if it has a model's name.
    pub fn new(agent: Option<&str>, model: Option<&str>) -> Self {
        let model = model.filter(|model| is_model_name(model));
        Self { agent: agent.map(str::to_lowercase), model: model.map(str::to_ascii_lowercase) }
    }

    /// The agent behind a client that calls itself this, if it is a known one.
    pub fn agent_of(client_name: &str) -> Option<&'static str> {
        let opening: String = client_name.trim_start().chars().take(16).collect();
        let opening = opening.to_ascii_lowercase().replace(['-', '_'], " ");
        CLIENTS.iter().find(|(client, _)| opening.starts_with(client)).map(|(_, agent)| *agent)
    }

    pub fn agent(&self) -> Option<&str> {
        self.agent.as_deref()
    }

    /// For choosing prompts, which are for a model only within an agent.
    pub fn model(&self) -> Option<&str> {
        self.named_model().filter(|_| self.agent.is_some())
    }

    pub fn named_model(&self) -> Option<&str> {
        self.model.as_deref()
    }
}

pub fn is_model_name(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    (1..=MAX_MODEL_CHARS).contains(&text.len()) && text.bytes().all(is_allowed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_client_is_known_by_how_its_name_begins() {
        for (client, agent) in [
            ("Claude Desktop", Some("claude")),
            ("claude-code", Some("claude")),
            ("OpenAI Codex", Some("chatgpt")),
            ("google-ai-studio", Some("gemini")),
            ("cursor-vscode", Some("cursor")),
            ("not claude", None),
        ] {
            assert_eq!(Audience::agent_of(client), agent, "{client}");
        }
    }

    #[test]
    fn a_model_needs_an_agent_and_a_plain_name() {
        assert_eq!(Audience::new(Some("claude"), Some("Opus-4.5")).model(), Some("opus-4.5"));
        assert_eq!(Audience::new(Some("claude"), Some("a b")).model(), None);
        let alone = Audience::new(None, Some("opus"));
        assert_eq!((alone.model(), alone.named_model()), (None, Some("opus")));
    }
}
