//! One type for each kind of id, so that swapped arguments fail to compile. All are UUIDs.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

macro_rules! typed_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[derive(ToSchema)]
        #[cfg_attr(feature = "sqlx", derive(sqlx::Type), sqlx(transparent))]
        #[serde(transparent)]
        pub struct $name(Uuid);

        impl $name {
            pub const fn uuid(self) -> Uuid {
                self.0
            }
        }

        impl From<Uuid> for $name {
            fn from(uuid: Uuid) -> Self {
                Self(uuid)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        impl FromStr for $name {
            type Err = uuid::Error;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                text.trim().parse().map(Self)
            }
        }
    };
}

macro_rules! time_ordered_id {
    ($(#[$doc:meta])* $name:ident) => {
        typed_id!($(#[$doc])* $name);

        impl $name {
            /// A new id that sorts by its time of creation (UUIDv7).
            pub fn generate() -> Self {
                Self(Uuid::now_v7())
            }
        }
    };
}

time_ordered_id!(
    /// An organization.
    TenantId
);
time_ordered_id!(
    /// A person, in whichever tenant.
    UserId
);
time_ordered_id!(
    /// A credential: an API token, an OAuth grant or a sign-in. It is not the secret.
    TokenId
);
time_ordered_id!(
    /// A workflow, through all of its versions.
    WorkflowId
);
time_ordered_id!(
    /// One immutable definition of a workflow.
    VersionId
);
time_ordered_id!(
    /// A run. Agents also know it as the process id.
    ExecutionId
);
time_ordered_id!(
    /// The right to start one prepared run.
    StartAttemptId
);
time_ordered_id!(
    /// A page that an agent has published. It names the page, and is not part of its URL.
    ArtifactId
);
time_ordered_id!(
    /// An invite to use a workflow. It names the invite, and is not its secret.
    InviteId
);
time_ordered_id!(
    /// A request that a person let a migration or a fork past a gate.
    ConfirmationId
);
time_ordered_id!(
    /// One locking of a run.
    LockId
);
time_ordered_id!(
    /// An endpoint that hears of a tenant's runs.
    WebhookId
);
time_ordered_id!(
    /// A schedule or a webhook that starts runs. The history has it as their starter's credential.
    TriggerId
);
time_ordered_id!(
    /// One due time or one event of a trigger. It is also the id of the start that it makes.
    FiringId
);
typed_id!(
    /// A runner's lease on a run. It is the start of its token's hash.
    ClaimId
);
typed_id!(
    /// A piece of work in the outbox. An event's receiver knows it as `webhook-id`.
    JobId
);
typed_id!(
    /// The right to answer one presentation of a step.
    ///
    /// It carries the sequence number of the history row that presented it, so an old attempt is
    /// found by primary key and the history needs no second index.
    AttemptId
);

impl ExecutionId {
    /// Sorts after the id of every run.
    pub const LAST: Self = Self(Uuid::max());

    /// An id with the affinity of `start`, so that the run's steps go where it has started.
    pub fn for_start(start: StartAttemptId) -> Self {
        Self(new_with_affinity(start.affinity()))
    }

    /// Two random bytes, by which gateways choose the run's engine.
    pub fn affinity(self) -> u16 {
        self.0.as_u128() as u16
    }
}

impl StartAttemptId {
    /// An id with the affinity of `run`, so that the run starts where its steps will go.
    pub fn for_run(run: ExecutionId) -> Self {
        Self(new_with_affinity(run.affinity()))
    }

    pub fn affinity(self) -> u16 {
        ExecutionId(self.0).affinity()
    }
}

impl ClaimId {
    pub fn from_hash(hash: &[u8; 32]) -> Self {
        Self(uuid_from_hash(hash))
    }
}

pub(crate) fn uuid_from_hash(hash: &[u8]) -> Uuid {
    uuid::Builder::from_random_bytes(hash.first_chunk().copied().unwrap_or_default()).into_uuid()
}

fn new_with_affinity(affinity: u16) -> Uuid {
    Uuid::from_u128(Uuid::now_v7().as_u128() & !u128::from(u16::MAX) | u128::from(affinity))
}

impl AttemptId {
    pub fn presented_at(sequence: i64) -> Self {
        let mut bytes: [u8; 16] = rand::random();
        let [_, _, low @ ..] = sequence.to_be_bytes();
        bytes[10..].copy_from_slice(&low);
        Self(uuid::Builder::from_random_bytes(bytes).into_uuid())
    }

    /// The history row that presented this attempt, if it is a real one.
    pub fn sequence(self) -> i64 {
        let mut bytes = [0; 8];
        bytes[2..].copy_from_slice(&self.0.as_bytes()[10..]);
        i64::from_be_bytes(bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_attempt_remembers_where_it_was_presented() {
        for sequence in [1, 255, 256, 10_000, (1 << 48) - 1] {
            let attempt: AttemptId = AttemptId::presented_at(sequence).to_string().parse().unwrap();
            assert_eq!(attempt.sequence(), sequence);
        }
    }

    #[test]
    fn a_start_attempt_goes_where_its_run_will() {
        let run = ExecutionId::generate();
        assert_eq!(StartAttemptId::for_run(run).affinity(), run.affinity());
        assert_ne!(StartAttemptId::for_run(run), StartAttemptId::for_run(run));
    }

    #[test]
    fn attempts_of_one_row_differ() {
        assert_ne!(AttemptId::presented_at(1), AttemptId::presented_at(1));
    }
}
