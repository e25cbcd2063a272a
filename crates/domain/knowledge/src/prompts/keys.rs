//! The keys under which a prompt is overridden, and the order in which they count.

use std::{collections::HashMap, sync::Arc};

use clew_protocol::{Audience, is_model_name, is_slug};

const MAX_AGENT_CHARS: usize = 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prompt {
    /// Sent to clients as `instructions`.
    System,
    /// Closes each step of a workflow that has no reminder of its own.
    Reminder,
}

/// Whom a key is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    Everyone,
    Agent,
    Model,
}

impl Prompt {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::System => "systemPrompt",
            Self::Reminder => "systemReminder",
        }
    }

    /// `None` if the key is no prompt's.
    pub fn of_key(key: &str) -> Option<(Self, Reach)> {
        let (whom, name) = key.rsplit_once('.')?;
        let prompt = [Self::System, Self::Reminder].into_iter().find(|p| p.name() == name)?;
        if whom == "mcp" {
            return Some((prompt, Reach::Everyone));
        }
        let whom = whom.strip_prefix("mcp.agent.")?;
        let (agent, reach) = match whom.split_once(".model.") {
            Some((agent, model)) if is_model_name(model) && model == model.to_lowercase() => {
                (agent, Reach::Model)
            }
            _ => (whom, Reach::Agent),
        };
        (is_slug(agent) && agent.len() <= MAX_AGENT_CHARS).then_some((prompt, reach))
    }
}

/// The texts that one tenant, or the installation, has set.
#[derive(Debug, Default)]
pub(crate) struct Overrides(pub(super) HashMap<String, Arc<str>>);

impl Overrides {
    /// The narrowest key that is set wins, even if its text is empty.
    pub(super) fn find(&self, prompt: Prompt, audience: &Audience) -> Option<&Arc<str>> {
        if self.0.is_empty() {
            return None;
        }
        let (name, agent) = (prompt.name(), audience.agent());
        let get = |whom: String| self.0.get(&format!("mcp{whom}.{name}"));
        let of_model = agent.zip(audience.model());
        of_model
            .and_then(|(agent, model)| get(format!(".agent.{agent}.model.{model}")))
            .or_else(|| get(format!(".agent.{}", agent?)))
            .or_else(|| get(String::new()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_key_that_a_client_could_match_is_a_prompts() {
        let reach = |key| Prompt::of_key(key).map(|(_, reach)| reach);
        assert_eq!(reach("mcp.systemPrompt"), Some(Reach::Everyone));
        assert_eq!(reach("mcp.agent.my-bot.systemReminder"), Some(Reach::Agent));
        assert_eq!(reach("mcp.agent.chatgpt.model.gpt-5.1.systemPrompt"), Some(Reach::Model));
        for key in [
            "mcp.toolDescription",
            "mcp.agent..systemPrompt",
            "mcp.agent.Claude.systemPrompt",
            "mcp.agent.<agent>.systemPrompt",
            "mcp.agent.claude.model.Opus.systemPrompt",
            "mcp.model.opus.systemPrompt",
        ] {
            assert_eq!(reach(key), None, "{key}");
        }
    }
}
