//! How the operator stays signed in to the console without their token in a cookie.

use std::net::IpAddr;

use clew_protocol::Timestamp;

use crate::{Identity, Operator, Ticket};

const LIFETIME_MILLIS: i64 = 60 * 60 * 1000;

impl Identity {
    /// Good for an hour, for this browser, and until the operator's token is changed.
    pub fn operator_pass(&self, _: &Operator, session: &Ticket) -> Option<String> {
        let ends_at = Timestamp::now().epoch_millis() + LIFETIME_MILLIS;
        Some(format!("{ends_at}.{}", self.stamp(session, ends_at)?.expose()))
    }

    pub fn operator_by_pass(
        &self,
        pass: &str,
        session: &Ticket,
        address: Option<IpAddr>,
    ) -> Option<Operator> {
        let (ends_at, stamp) = pass.split_once('.')?;
        let ends_at = ends_at.parse().ok().filter(|at| *at > Timestamp::now().epoch_millis())?;
        self.stamp(session, ends_at)?.is_spelt(stamp).then_some(Operator { address })
    }

    fn stamp(&self, session: &Ticket, ends_at: i64) -> Option<Ticket> {
        Some(session.derive(self.operator?.0).derive(ends_at.to_be_bytes()))
    }
}
