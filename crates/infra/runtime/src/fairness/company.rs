//! Whether this process is serving more than one tenant just now.

use std::{
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use clew_protocol::TenantId;

const RECENT: Duration = Duration::from_secs(1);

pub(crate) static COMPANY: Company = Company::new();

#[derive(Debug)]
pub(crate) struct Company(Mutex<Calls>);

#[derive(Debug)]
struct Calls {
    last: Option<TenantId>,
    /// When a call last followed one of another tenant.
    changed: Option<Instant>,
}

impl Company {
    const fn new() -> Self {
        Self(Mutex::new(Calls { last: None, changed: None }))
    }

    pub(crate) fn note_call(&self, tenant: TenantId) {
        let mut calls = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if calls.last.replace(tenant).is_some_and(|last| last != tenant) {
            calls.changed = Some(Instant::now());
        }
    }

    pub(crate) fn is_mixed(&self, now: Instant) -> bool {
        let calls = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        calls.changed.is_some_and(|changed| now.duration_since(changed) < RECENT)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_mixed_for_a_second_after_another_tenants_call() {
        let (company, began) = (Company::new(), Instant::now());
        let [busy, other] = [(); 2].map(|()| TenantId::generate());
        company.note_call(busy);
        company.note_call(busy);
        assert!(!company.is_mixed(began));
        company.note_call(other);
        company.note_call(busy);
        assert!(company.is_mixed(began));
        assert!(!company.is_mixed(Instant::now() + RECENT));
    }
}
