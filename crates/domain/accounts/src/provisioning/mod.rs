//! Provisioning: a tenant's directory adds people, and says when they have left.
//!
//! The directory takes access away, and gives none: whom it adds or brings back is only invited,
//! with no link, until the provider signs them in. It writes to memberships, never to a person.

mod change;

use clew_identity::{
    Permit,
    action::{Provision, ReadSetup},
};
use clew_protocol::{Code, Problem, Result, stored};
use clew_scim::{Resource, Search, User};
use clew_store::{ProvisioningRow, ScimUserRow, TenantTx};

use crate::Accounts;

impl Accounts {
    /// `None` if it is off.
    pub async fn provisioning(&self, by: &Permit<ReadSetup>) -> Result<Option<ProvisioningRow>> {
        Ok(self.store.tenant(by.actor().tenant).await?.provisioning().await?)
    }

    pub fn scim_url(&self) -> String {
        format!("{}/scim/v2", self.public_url)
    }

    pub async fn note_scim_call(
        &self,
        by: &Permit<Provision>,
        call: &str,
        error: Option<&str>,
    ) -> Result<()> {
        let mut tenant = self.store.tenant(by.actor().tenant).await?;
        tenant.note_scim_call(by.actor(), call, error).await?;
        Ok(tenant.commit().await?)
    }

    /// How many there are, and the page. Those who were invited by hand are among them, so that
    /// the directory finds them, and can deactivate them.
    pub async fn scim_users(
        &self,
        by: &Permit<Provision>,
        Search { filter, start_index, count, .. }: &Search,
    ) -> Result<(i64, Vec<Resource>)> {
        let mut tenant = self.store.tenant(by.actor().tenant).await?;
        let Some(filter) = filter else {
            let (total, page) = tenant.page_of_people(start_index - 1, *count).await?;
            return Ok((total, resources(&tenant.scim_users(&page).await?)?));
        };
        let mut found = resources(&tenant.scim_users_by_key(filter.key()).await?)?;
        found.retain(|it| filter.matches(it));
        let total = i64::try_from(found.len()).map_err(Problem::internal)?;
        let places = *start_index..start_index.saturating_add(*count);
        let page = (1..).zip(found).filter(|(place, _)| places.contains(place));
        Ok((total, page.map(|(_, it)| it).collect()))
    }

    pub async fn scim_user(&self, by: &Permit<Provision>, id: &str) -> Result<Resource> {
        resource(&find(&mut self.store.tenant(by.actor().tenant).await?, id).await?)
    }
}

async fn find(tenant: &mut TenantTx, id: &str) -> Result<ScimUserRow> {
    let mut rows = tenant.scim_users_by_key(id).await?.into_iter();
    let row = rows.find(|row| id.parse() == Ok(row.id));
    row.ok_or_else(|| Problem::new(Code::NotFound, "No user has this id."))
}

fn resources(rows: &[ScimUserRow]) -> Result<Vec<Resource>> {
    rows.iter().map(resource).collect()
}

fn resource(row: &ScimUserRow) -> Result<Resource> {
    let mut user = match &row.attributes {
        Some(attributes) => stored(attributes)?,
        None => User::of_member(&row.email, &row.name),
    };
    user.active = user.active.map(|_| !row.is_deactivated);
    let (created, last_modified) = (row.created_at, row.updated_at);
    Ok(Resource { id: row.id.to_string(), user, created, last_modified })
}
