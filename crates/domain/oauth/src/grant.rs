//! A grant's chain of secrets: its code, then each of its refresh tokens.
//!
//! Each is derived from the one before and the grant's salt. So any replica can answer a repeated
//! refresh with the current token, although only hashes are stored.

use std::time::Duration;

use clew_identity::Ticket;
use clew_protocol::TenantId;
use clew_store::GrantState;

const PREFIX: &str = "clewg_";

/// It names its tenant, so that it can be looked up under that tenant's row-level security.
#[derive(Clone, Debug)]
pub(crate) struct GrantSecret {
    pub(crate) tenant: TenantId,
    ticket: Ticket,
}

impl GrantSecret {
    pub(crate) fn generate(tenant: TenantId) -> Self {
        Self { tenant, ticket: Ticket::generate() }
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (tenant, ticket) = text.strip_prefix(PREFIX)?.split_once('_')?;
        Some(Self { tenant: tenant.parse().ok()?, ticket: Ticket::parse(ticket)? })
    }

    pub(crate) fn expose(&self) -> String {
        format!("{PREFIX}{}_{}", self.tenant.uuid().simple(), self.ticket.expose())
    }

    pub(crate) fn hash(&self) -> [u8; 32] {
        self.ticket.hash()
    }

    pub(crate) fn ahead(&self, generations: i32, salt: &[u8]) -> Self {
        let ticket = (0..generations).fold(self.ticket.clone(), |ticket, _| ticket.derive(salt));
        Self { tenant: self.tenant, ticket }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Presented {
    Code,
    RefreshToken,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    /// It is the current secret. Spend it.
    Rotate,
    /// It was spent a moment ago. The current one is this many generations on.
    Repeat(i32),
    /// It was spent, and is in somebody else's hands too.
    Revoke,
    Refuse,
}

pub(crate) fn judge(presented: Presented, state: GrantState, grace: Duration) -> Verdict {
    let is_code = state.generation == 0;
    if !state.is_live || is_code != (presented == Presented::Code) {
        return Verdict::Refuse;
    }
    match state.spent_seconds_ago {
        Some(ago) if is_code || ago >= grace.as_secs_f64() => Verdict::Revoke,
        _ if !state.is_holder_active => Verdict::Refuse,
        Some(_) => Verdict::Repeat(state.current_generation - state.generation),
        None => Verdict::Rotate,
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    use super::*;

    const GRACE: Duration = Duration::from_secs(600);

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        /// A client presents any secret that it was ever given, after any pause.
        #[test]
        fn a_grant_has_one_current_secret_until_a_late_replay(
            moves in vec((0..3usize, 0..400u32), 1..30),
        ) {
            let mut chain = vec![(GrantSecret::generate(TenantId::generate()), None)];
            let mut now = 0;
            for (back, pause) in moves {
                now += pause;
                let (current, at) = (chain.len() - 1, chain.len().saturating_sub(back + 1));
                let (secret, spent_at) = chain[at].clone();
                let secret = GrantSecret::parse(&secret.expose()).unwrap();
                let state = GrantState {
                    generation: at as i32,
                    current_generation: current as i32,
                    spent_seconds_ago: spent_at.map(|then: u32| f64::from(now - then)),
                    is_live: true,
                    is_holder_active: true,
                };
                let [right, wrong] = match at {
                    0 => [Presented::Code, Presented::RefreshToken],
                    _ => [Presented::RefreshToken, Presented::Code],
                };
                prop_assert_eq!(judge(wrong, state, GRACE), Verdict::Refuse);

                let is_late = spent_at.is_some_and(|then| at == 0 || now - then >= 600);
                let verdict = judge(right, state, GRACE);
                prop_assert_eq!(verdict == Verdict::Revoke, is_late);
                match verdict {
                    Verdict::Rotate => {
                        prop_assert_eq!(at, current);
                        chain[at].1 = Some(now);
                        chain.push((secret.ahead(1, b"salt"), None));
                    }
                    Verdict::Repeat(generations) => {
                        let answer = secret.ahead(generations, b"salt");
                        prop_assert_eq!(answer.hash(), chain[current].0.hash());
                    }
                    Verdict::Revoke => break,
                    Verdict::Refuse => prop_assert!(false, "a live secret was refused"),
                }
            }
        }
    }
}
