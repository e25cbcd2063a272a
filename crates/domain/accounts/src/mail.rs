//! The letters that carry links. They hold no text that a tenant's people chose.

use clew_identity::{Email, Limit};
use clew_protocol::TenantId;

use crate::Accounts;

const FROM_TENANT: Limit = Limit { what: "mailed invitations", tries: 200, minutes: 24 * 60 };

impl Accounts {
    pub fn can_mail(&self) -> bool {
        self.courier.can_mail()
    }

    /// Returns whether it went. If not, the inviter still has the link to pass on.
    pub(crate) async fn mail_invitation(
        &self,
        tenant: TenantId,
        slug: &str,
        to: &Email,
        url: &str,
    ) -> bool {
        let text = format!(
            "You are invited to the organization \"{slug}\" on Clew. Open this link within 7 days \
             to join:\n\n{url}\n\nIf you did not expect this, you can ignore it.\n"
        );
        self.can_mail()
            && self.throttle.pace(FROM_TENANT, tenant).await.is_ok()
            && self.mail(to, &format!("Join {slug} on Clew"), text).await
    }

    pub(crate) async fn mail_reset(&self, to: &Email, url: &str) {
        let text = format!(
            "Open this link within an hour to choose a new password for Clew:\n\n{url}\n\n\
             If you did not ask for it, you can ignore this. Your password has not changed.\n"
        );
        self.mail(to, "Reset your Clew password", text).await;
    }

    async fn mail(&self, to: &Email, subject: &str, text: String) -> bool {
        let sent = self.courier.mail(to.as_str(), subject, text).await;
        sent.inspect_err(|error| tracing::warn!(%error, "cannot mail a link")).is_ok()
    }
}
