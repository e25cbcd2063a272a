//! The system prompt.

use std::sync::Arc;

use clew_briefing::{Extent, Texts};
use clew_protocol::{Actor, Audience, Result};

use crate::{Knowledge, Prompt, prompts::read};

impl Knowledge {
    /// The system prompt. One that has been set as a whole stands; else it is made of its blocks.
    pub async fn instructions(
        &self,
        reader: Actor,
        audience: &Audience,
        extent: Extent,
    ) -> Result<Arc<str>> {
        let (prompts, mut tenant) = (&self.prompts, self.store.tenant(reader.tenant).await?);
        let own = read(&mut tenant, Prompt::System).await?;
        if let Some(whole) = prompts.set(&own, Prompt::System, audience) {
            return Ok(Arc::clone(whole));
        }
        let generation = tenant.knowledge_state(reader.user).await?.generation;
        drop(tenant);
        let shelf = self.shelf(reader.tenant, generation).await?;
        let view = Some(shelf.view(reader.user, None));
        Ok(Texts { node: None, workflow: None, view, operator: &prompts.blocks }
            .instructions(extent)
            .into())
    }
}
