//! What a gateway asks of an engine, and what it hears back.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::*;

/// Something that an engine does. Whoever sends it has checked that it is allowed.
pub trait Command: Send + 'static {
    /// A [`RunAccess`] if it is about one run, and else the [`Actor`].
    type Access;
    type Reply: Send + 'static;

    fn into_request(self, access: Self::Access) -> Request;
    /// `None` for the reply to another command.
    fn reply_in(reply: Reply) -> Option<Self::Reply>;
}

/// Whether a command may be sent again when an engine may already have carried it out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resend {
    Safe,
    Unsafe,
}

macro_rules! commands {
    ($($access:ident: [$($command:ident -> $reply:ty, $resend:ident;)+])+) => {
        /// Any command, as it travels.
        #[derive(Debug, Serialize, Deserialize)]
        pub enum Request {
            $($($command($access, $command),)+)+
        }

        /// The reply to the [`Request`] of the same name.
        #[derive(Debug, Serialize, Deserialize)]
        pub enum Reply {
            $($($command($reply),)+)+
        }

        $($(impl Command for $command {
            type Access = $access;
            type Reply = $reply;

            fn into_request(self, access: $access) -> Request {
                Request::$command(access, self)
            }

            fn reply_in(reply: Reply) -> Option<$reply> {
                if let Reply::$command(reply) = reply { Some(reply) } else { None }
            }
        })+)+

        impl Request {
            pub fn resend(&self) -> Resend {
                match self {
                    $($(Self::$command(..) => Resend::$resend,)+)+
                }
            }

            fn target(&self) -> (TenantId, Option<ExecutionId>) {
                match self {
                    $($(Self::$command(access, _))|+ => access.target(),)+
                }
            }
        }
    };
}

// A command is safe to send again if it only reads, or if a second one finds what the first did.
// A second of any other would be recorded too, send another PIN, or be refused because of the first.
commands! {
    Actor: [
        // A spare reservation starts nothing, and expires.
        Prepare -> Prepared, Safe;
        Execute -> Shown, Safe;
        Start -> Started, Safe;
        CheckStart -> (), Safe;
        ListRuns -> RunList, Safe;
        Rehearse -> Vec<Rehearsal>, Safe;
        PreviewStep -> Box<Preview>, Safe;
    ]
    RunAccess: [
        Step -> Box<Presentation>, Safe;
        CurrentStep -> Shown, Safe;
        Look -> Sight, Safe;
        Inspect -> Box<RunDetail>, Safe;
        Diagnose -> Diagnosis, Safe;
        ListHistory -> History, Safe;
        Follow -> News, Safe;
        GetResult -> SoFar, Safe;
        Verify -> Verification, Safe;
        GetStory -> Box<Story>, Safe;
        // Its shape follows the workflow's outline, and is only shown.
        GetProgress -> Value, Safe;
        DrawProgress -> String, Safe;
        GetFiles -> String, Safe;
        GetLock -> LockReport, Safe;
        ListLocks -> LockReport, Safe;
        ListReminders -> ReminderList, Safe;
        ListVariables -> VariableList, Safe;
        InspectStep -> Box<StepRecord>, Safe;
        GetDecisions -> RunDecisions, Safe;
        GetHosting -> Box<Hosting>, Safe;
        GetOutput -> Output, Safe;
        ListBranches -> Box<Branches>, Safe;
        ReleaseClaim -> (), Safe;
        Unpark -> Box<Hosting>, Safe;
        Stop -> Stopped, Safe;
        Cancel -> Cancelled, Safe;
        TransferRun -> RunTransferred, Safe;
        UpdateNote -> NoteUpdated, Unsafe;
        ReportUsage -> TokenUsage, Unsafe;
        Annotation -> Annotated, Unsafe;
        SetVariable -> VariableSet, Unsafe;
        Recover -> Box<Resumed>, Unsafe;
        LockRun -> LockReport, Unsafe;
        Unlock -> LockReport, Unsafe;
        ForceUnlock -> LockReport, Unsafe;
        Consultation -> Consulted, Unsafe;
        Steering -> (), Unsafe;
        Rerun -> RerunReport, Unsafe;
        Intervention -> Intervened, Unsafe;
    ]
}

impl Request {
    pub fn tenant(&self) -> TenantId {
        self.target().0
    }

    /// Commands of one run share this. `None` if any engine is as good as another.
    pub fn affinity(&self) -> Option<u16> {
        match self {
            Self::Execute(_, start) => Some(start.attempt.affinity()),
            Self::Start(_, start) => Some(start.attempt.affinity()),
            _ => self.target().1.map(|run| run.affinity()),
        }
    }
}

impl Actor {
    fn target(self) -> (TenantId, Option<ExecutionId>) {
        (self.tenant, None)
    }
}

impl RunAccess {
    fn target(self) -> (TenantId, Option<ExecutionId>) {
        (self.tenant(), Some(self.run))
    }
}
