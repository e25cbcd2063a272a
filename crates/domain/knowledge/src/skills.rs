//! The skills that a person's agent would be given, for a client that reads them outside a run.
//! They go to a model, so their secrets are redacted as they are in a step.

use clew_briefing::{Home, Kind};
use clew_identity::{Permit, action::ReadKnowledge};
use clew_protocol::Result;
use clew_runtime::offload_if_large;

use crate::{Knowledge, Shelving};

pub const MAIN_FILE: &str = "SKILL.md";

#[derive(Debug)]
pub struct SkillCard {
    pub name: String,
    pub description: String,
}

impl Knowledge {
    /// The organization's and the person's own, by name, from the one after `after`.
    pub async fn skill_cards(
        &self,
        by: &Permit<ReadKnowledge>,
        after: &str,
        limit: usize,
    ) -> Result<Vec<SkillCard>> {
        let (_, shelf) = self.current_shelf(by.actor()).await?;
        let skills = shelf.view(by.actor().user, None).skills();
        let page = skills.filter(|(entry, _)| entry.name.as_str() > after).take(limit);
        let mut cards = Vec::from_iter(page.map(|(entry, description)| SkillCard {
            name: entry.name.clone(),
            description: description.into(),
        }));
        let (bytes, redactor) =
            (cards.iter().map(|card| card.description.len()).sum(), shelf.redactor(&marker_key()));
        offload_if_large(bytes, move || {
            cards.iter_mut().for_each(|card| redactor.in_place(&mut card.description));
            cards
        })
        .await
    }

    /// `None` if the caller has no such skill, or it has no such file.
    pub async fn skill_text(
        &self,
        by: &Permit<ReadKnowledge>,
        project: Option<&str>,
        (name, path): (&str, &str),
    ) -> Result<Option<String>> {
        let (_, shelf) = self.current_shelf(by.actor()).await?;
        let found = shelf.view(by.actor().user, project).skills().find(|(it, _)| it.name == name);
        let Some((skill, _)) = found else { return Ok(None) };
        let text = if path == MAIN_FILE {
            let shelving = match &skill.home {
                Home::Tenant => Shelving::default(),
                Home::Project(name) => Shelving { project: Some(name.clone()), personal: false },
                Home::Personal(_) => Shelving { project: None, personal: true },
            };
            let item = self.knowledge_item(by, &shelving, (Kind::Skill, name), Some(skill.version));
            item.await?.files.into_iter().next().map(|main| main.text)
        } else {
            self.skill_file(by.actor().tenant, skill, path).await?
        };
        let (Some(text), redactor) = (text, shelf.redactor(&marker_key())) else { return Ok(None) };
        offload_if_large(text.len(), move || Some(redactor.text(&text).into_owned())).await
    }
}

/// A new one each time, so that a marker's hash is no way to test a guess.
fn marker_key() -> String {
    clew_identity::Ticket::generate().expose()
}
