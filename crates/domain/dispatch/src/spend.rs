//! What agents have spent, added up.

use chrono::{Datelike, Days};
use clew_identity::{
    Principal,
    action::{ReadAllSpend, ReadSpend},
};
use clew_protocol::{Problem, Result, SpendGroup, SpendQuery, Timestamp};

use crate::Dispatch;

impl Dispatch {
    /// Everybody's, for those who may read that. Else that of the caller's own runs and agents.
    pub async fn spend(&self, caller: &Principal, query: SpendQuery) -> Result<Vec<SpendGroup>> {
        let by = caller.permit::<ReadSpend>()?.actor();
        let to = query.to.unwrap_or_else(|| Timestamp::now().day());
        let from = query.from.or(to.checked_sub_days(Days::new(30))).unwrap_or(to);
        if from > to || from.year() < 1970 {
            let message =
                "`from` must be a day since 1970, and not after `to`. Write them as 2030-01-31.";
            return Err(Problem::invalid(message));
        }
        let only = (!caller.may::<ReadAllSpend>()).then_some(by.user);
        let _turn = self.store.wait_to_list(by.tenant).await?;
        Ok(self
            .store
            .tenant(by.tenant)
            .await?
            .spend_groups(query.group_by, (from, to), only)
            .await?)
    }
}
