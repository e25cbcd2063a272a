//! The one way to a run, for MCP, REST and the console alike.

use clew_engine_rpc::EngineClient;
use clew_identity::{
    Action, Operator, Permit, Principal,
    action::{
        DriveRuns, Govern, LiftLimits, Nobody, OverseeRuns, ReadRuns, ReadWorkflows, Steer,
        SteerRuns,
    },
};
use clew_privacy::{Privacy, Screen};
use clew_protocol::*;
use clew_runtime::offload;
use clew_store::Store;
use tower::ServiceExt;

use crate::{ForClaims, screened};

/// A command about one run, with what it takes to send it.
pub trait UseCase: Command<Access = RunAccess> {
    type Needs: Action;
    /// What it takes besides, if the run is somebody else's.
    type Oversight: Action;
    const FOR_CLAIMS: ForClaims;
    /// What takes the run's secrets out of the reply, for somebody who oversees it.
    const HIDE: Option<fn(&mut Self::Reply, &Screen)>;
}

/// What a person does about a run that is in their inbox.
pub trait Attended: UseCase {}

impl Attended for GetStory {}
impl Attended for GetDecisions {}
impl Attended for Steering {}
impl Attended for GetHosting {}
impl Attended for GetOutput {}
impl Attended for Unpark {}
impl Attended for Step {}
impl Attended for Unlock {}

macro_rules! use_cases {
    (@hide) => { None };
    (@hide $hide:ident) => { Some(|reply, screen| screened::$hide(reply, screen)) };
    ($($needs:ident, $oversight:ident, $for_claims:ident: $($command:ident $(as $hide:ident)?),+;)+) => {$($(
        impl UseCase for $command {
            type Needs = $needs;
            type Oversight = $oversight;
            const FOR_CLAIMS: ForClaims = ForClaims::$for_claims;
            const HIDE: Option<fn(&mut Self::Reply, &Screen)> = use_cases!(@hide $($hide)?);
        }
    )+)+};
}

// Whatever reaches somebody else's run must leave its secrets out of the reply: by the function of
// `screened` that is named here, or else in the engine.
use_cases! {
    ReadRuns, Nobody, WhileItStands: Look, GetProgress, GetFiles, ListReminders, ListVariables;
    ReadRuns, Nobody, Never: GetLock, ListLocks, DrawProgress;
    ReadRuns, OverseeRuns, WhileItStands: GetDecisions, CurrentStep as shown, Inspect as detail,
        Diagnose as diagnosis, ListBranches as branches;
    ReadRuns, OverseeRuns, Screened: ListHistory as history, Follow as news;
    ReadRuns, OverseeRuns, Never: GetStory, GetResult, Verify, GetHosting, GetOutput;
    DriveRuns, Nobody, Always: Step, ReportUsage;
    DriveRuns, Nobody, WhileItStands: UpdateNote, Annotation, SetVariable, Consultation;
    DriveRuns, Nobody, Never: LockRun, Unlock;
    DriveRuns, SteerRuns, WhileItStands: Stop as stopped;
    DriveRuns, SteerRuns, Never: Cancel, Recover as resumed;
    SteerRuns, SteerRuns, Never: TransferRun;
    Steer, Govern, Never: Steering;
    LiftLimits, Govern, Never: Unpark;
}

#[derive(Clone)]
pub struct Runs {
    pub(crate) store: Store,
    privacy: Privacy,
    engine: EngineClient,
}

impl Runs {
    pub fn new(store: Store, privacy: Privacy, engine: EngineClient) -> Self {
        Self { store, privacy, engine }
    }

    /// A run that the caller may not reach reads as not found.
    pub async fn ask<C: UseCase>(
        &self,
        caller: &Principal,
        run: ExecutionId,
        command: C,
    ) -> Result<C::Reply> {
        let access = match caller.claimed_run() {
            Some(claimed) => self.admit_claim(claimed, run, C::FOR_CLAIMS).await?,
            None => self.admit::<C::Needs, C::Oversight>(caller, run).await?,
        };
        let reply = self.send(access, command).await?;
        let is_screened = || match access.claim {
            Some(_) => C::FOR_CLAIMS == ForClaims::Screened,
            None => !access.is_own() && caller.may::<C::Oversight>(),
        };
        match C::HIDE.filter(|_| is_screened()) {
            // Boxed, so that a step's future need not have room for this.
            Some(hide) => Box::pin(self.hidden(access, reply, hide)).await,
            None => Ok(reply),
        }
    }

    /// Like [`ask`](Self::ask), but a person in the console also reaches the runs that they attend.
    /// The reply to a step is not screened, so show no more of it than its errors.
    pub async fn attend<C: Attended>(
        &self,
        caller: &Principal,
        run: ExecutionId,
        command: C,
    ) -> Result<C::Reply> {
        let by = caller.permit::<C::Needs>()?.actor();
        if caller.may::<Steer>()
            && self.store.tenant(by.tenant).await?.attends(by.user, run).await?
        {
            return self.send(anybodys(&self.store, by, run).await?, command).await;
        }
        self.ask(caller, run, command).await
    }

    pub async fn start(&self, by: Permit<DriveRuns>, asked: Prepare) -> Result<Started> {
        let anew = || StartAttemptId::for_run(ExecutionId::generate());
        self.send(by.actor(), Start { attempt: asked.key.unwrap_or_else(anew), asked }).await
    }

    pub async fn prepare(&self, by: Permit<DriveRuns>, start: Prepare) -> Result<Prepared> {
        self.send(by.actor(), start).await
    }

    pub async fn execute(&self, by: Permit<DriveRuns>, start: Execute) -> Result<Shown> {
        self.send(by.actor(), start).await
    }

    /// The caller's own.
    pub async fn list(&self, by: Permit<ReadRuns>, query: ListRuns) -> Result<RunList> {
        self.send(by.actor(), ListRuns { everybody: false, ..query }).await
    }

    /// Newest first, whatever the query's order.
    pub async fn list_everybodys(
        &self,
        by: Permit<ReadRuns>,
        _: Permit<OverseeRuns>,
        query: ListRuns,
    ) -> Result<RunList> {
        let before = query.before.or(Some(ExecutionId::LAST));
        self.send(by.actor(), ListRuns { everybody: true, before, ..query }).await
    }

    /// On the caller's own runs.
    pub async fn rehearse(&self, by: Permit<ReadRuns>, draft: Rehearse) -> Result<Vec<Rehearsal>> {
        self.send(by.actor(), draft).await
    }

    pub async fn preview(&self, caller: &Principal, step: PreviewStep) -> Result<Box<Preview>> {
        // It shows the caller's notes and memory too.
        caller.permit::<ReadRuns>()?;
        self.send(caller.permit::<ReadWorkflows>()?.actor(), step).await
    }

    /// What the step that a history entry presented was given; without one, the latest.
    pub async fn inspect_step(
        &self,
        caller: &Principal,
        run: ExecutionId,
        step: Option<i64>,
    ) -> Result<Box<StepRecord>> {
        let access = self.admit::<ReadRuns, OverseeRuns>(caller, run).await?;
        self.send(access, InspectStep { step, governs: caller.may::<Govern>() }).await
    }

    pub async fn rerun(
        &self,
        caller: &Principal,
        run: ExecutionId,
        asked: RerunRequest,
    ) -> Result<RerunReport> {
        let authority = match (caller.may::<Steer>(), caller.may::<Govern>()) {
            (true, true) => Authority::Overruling,
            (true, false) => Authority::Person,
            (false, _) => Authority::Token,
        };
        self.send(
            self.admit::<DriveRuns, SteerRuns>(caller, run).await?,
            Rerun { asked, authority },
        )
        .await
    }

    pub async fn force_unlock(
        &self,
        operator: &Operator,
        tenant: TenantId,
        run: ExecutionId,
    ) -> Result<LockReport> {
        let by = Actor::operator(tenant, operator.address());
        self.send(anybodys(&self.store, by, run).await?, ForceUnlock).await
    }

    /// For `clew-gates`, which has demanded the proof that each kind takes. It reaches anybody's run.
    pub async fn intervene(
        &self,
        by: Actor,
        run: ExecutionId,
        intervention: Intervention,
    ) -> Result<Intervened> {
        self.send(anybodys(&self.store, by, run).await?, intervention).await
    }

    /// What hides the secrets of anybody's run, as they were before the history entry `until`.
    pub async fn screen(&self, by: Actor, run: ExecutionId, until: i64) -> Result<Screen> {
        let detail = self.send(anybodys(&self.store, by, run).await?, Inspect).await?;
        self.privacy.screen(by.tenant, (run, until), detail.context.variables.into()).await
    }

    async fn hidden<T: Send + 'static>(
        &self,
        access: RunAccess,
        mut reply: T,
        hide: fn(&mut T, &Screen),
    ) -> Result<T> {
        let screen = self.screen(access.by, access.run, i64::MAX).await?;
        offload(move || {
            hide(&mut reply, &screen);
            reply
        })
        .await
    }

    async fn admit<Needs: Action, Oversight: Action>(
        &self,
        caller: &Principal,
        run: ExecutionId,
    ) -> Result<RunAccess> {
        let by = caller.permit::<Needs>()?.actor();
        match caller.may::<Oversight>() {
            // Boxed, so that a step's future need not have room for a transaction.
            true => Box::pin(anybodys(&self.store, by, run)).await,
            false => Ok(RunAccess::own(by, run)),
        }
    }

    pub(crate) async fn send<C: Command>(&self, access: C::Access, command: C) -> Result<C::Reply> {
        let reply = self.engine.clone().oneshot(command.into_request(access)).await?;
        C::reply_in(reply).ok_or_else(|| Problem::internal("the engine answered another command"))
    }
}

pub(crate) async fn anybodys(store: &Store, by: Actor, run: ExecutionId) -> Result<RunAccess> {
    let owner = store.tenant(by.tenant).await?.run_owner(run).await?;
    Ok(RunAccess { run, owner: owner.ok_or_else(|| Problem::run_not_found(run))?, by, claim: None })
}
