//! Why a history does not verify.

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    /// All batches before this one are sound, unless the flaw is [`Flaw::Rewritten`].
    #[error("batch {batch}: {flaw}")]
    Tampered { batch: i64, flaw: Flaw },
    #[error(
        "this is not an export of a whole audit history, since it does not begin with a line of \
         the type `chain`. A filtered export or a CSV one cannot be verified"
    )]
    NotAChain,
    #[error("this export has the format {0}, which needs a newer release of Clew")]
    NewerFormat(u32),
    #[error("the checkpoint is another tenant's")]
    ForeignCheckpoint,
    #[error("the checkpoint is damaged, or is not signed by the trusted key")]
    ForgedCheckpoint,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Flaw {
    #[error("a record was changed")]
    Changed,
    #[error("a record was removed, and not by retention")]
    Removed,
    #[error("a record was inserted")]
    Inserted,
    #[error("a line of it is damaged")]
    Damaged,
    #[error("its seal is missing")]
    SealMissing,
    #[error("its seal was changed, or does not belong at this place")]
    SealForged,
    #[error("it has a removal that retention did not sign")]
    RemovalForged,
    #[error("it is not signed by the trusted key")]
    WrongKey,
    #[error("the export breaks off here, before its last line")]
    Truncated,
    #[error("it was removed, with all that followed: the checkpoint shows that it was sealed")]
    TailRemoved,
    #[error("it differs from the checkpoint, so it or an earlier one was changed and sealed again")]
    Rewritten,
}
