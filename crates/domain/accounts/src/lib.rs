//! How people sign in, who is in a tenant, and what the operator does with whole tenants.
//!
//! A tenant vouches for a person in that tenant only. So a password, a link or a provider opens
//! the memberships that it was made for and no others, and only a link from the person's own
//! mailbox is made for all of them.

mod channels;
mod credentials;
mod forms;
mod links;
mod mail;
mod members;
mod provisioning;
mod sign_in;
mod sso;
mod tenancy;
mod webhooks;

use clew_delivery::{Courier, KeyUse};
use clew_identity::{Identity, Limit, Operator, Throttle};
use clew_library::Library;
use clew_privacy::Privacy;
use clew_protocol::Result;
use clew_runtime::{PublicUrl, Settings};
use clew_store::Store;

pub use channels::ChannelSummary;
pub use clew_store::{
    Delivery, GrantSummaryRow, MemberRow, MemberStatus, ProviderRow, ProvisioningRow, Requirement,
    RequirementRow, SentFormRow, TiesRow, TokenRow,
};
pub use forms::SentForm;
pub use links::{Invitation, Link, invitation_url};
pub use members::Change;
pub use sso::{Arrival, Callback, Departure, ProviderSetup};
pub use tenancy::{
    Erasure, Period, QuotaChanges, Storage, Tenant, TenantQuotas, TenantState, Usage, UsageDay,
    Weigh,
};
pub use webhooks::{NewWebhook, Redelivery};

/// A test sends to an address that its asker has chosen.
const TESTS: Limit = Limit { what: "tests", tries: 20, minutes: 1 };

#[derive(Clone)]
pub struct Accounts {
    store: Store,
    identity: Identity,
    courier: Courier,
    library: Library,
    privacy: Privacy,
    throttle: Throttle,
    public_url: PublicUrl,
}

impl Accounts {
    pub fn open(
        settings: &Settings,
        store: Store,
        identity: Identity,
        courier: Courier,
        library: Library,
        privacy: Privacy,
    ) -> anyhow::Result<Self> {
        let throttle = Throttle::new(settings, store.clone());
        Ok(Self {
            store,
            identity,
            courier,
            library,
            privacy,
            throttle,
            public_url: settings.public_url()?,
        })
    }

    pub async fn key_use(&self, _: &Operator) -> Result<Vec<KeyUse>> {
        self.courier.key_use().await
    }
}
