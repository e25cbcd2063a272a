//! What keeps a trigger from starting its workflow, as things stand.

use clew_library::Reference;
use clew_protocol::{Actor, Code, PoolName, Problem, Result, Role, TenantId, UserId, excerpt};
use clew_runtime::offload;
use clew_store::{MemberRow, MemberStatus, TenantTx};
use clew_workflow::Parts;
use serde_json::{Map, Value};

use crate::Triggers;

pub(crate) const NO_ACCOUNT: &str = "Its service account has been removed or blocked, or made an \
                                     auditor. Save the trigger with another `runAs`.";

const MEMBERS_SEARCHED: i64 = 1_000;

/// With the JSON pointer of the setting that it is about.
pub(crate) struct Obstacle(pub(crate) &'static str, pub(crate) String);

pub(crate) struct Wanted<'a> {
    pub(crate) workflow: &'a str,
    pub(crate) pool: Option<PoolName>,
    pub(crate) variables: Map<String, Value>,
    /// Those of the variables whose values depend on the event.
    pub(crate) unknown: Vec<String>,
}

impl<'a> Wanted<'a> {
    pub(crate) fn by(start: &clew_trigger::Start, workflow: &'a str) -> Self {
        let (mut variables, mut unknown) = (Map::new(), Vec::new());
        for (name, value) in start.variables() {
            unknown.extend(value.is_none().then(|| name.into()));
            variables.insert(name.into(), value.unwrap_or_default());
        }
        Self { workflow, pool: start.placement.pool, variables, unknown }
    }
}

pub(crate) async fn find_account(
    tenant: &mut TenantTx,
    name: &str,
) -> Result<Result<UserId, Obstacle>> {
    let name = name.trim().trim_start_matches('@').to_lowercase();
    let what = match tenant.find_member(&name).await? {
        None => "is no member",
        Some(id) => match tenant.member(id).await? {
            MemberRow { email: Some(_), .. } => "is a person",
            MemberRow { role: Role::Auditor, .. } => "is an auditor, who starts nothing",
            MemberRow { status: MemberStatus::Active, .. } => return Ok(Ok(id)),
            _ => "is blocked",
        },
    };
    let members = tenant.members("", MEMBERS_SEARCHED).await?.into_iter();
    let accounts: Vec<_> = members.filter(|it| it.email.is_none()).map(|it| it.handle).collect();
    let fix = match accounts.as_slice() {
        [] => "Make a service account in the console, under Members".into(),
        _ => format!("Name one of the service accounts: {}", excerpt(&accounts.join(", "), 300)),
    };
    Ok(Err(Obstacle("/runAs", format!("'{}' {what}. {fix}.", excerpt(&name, 100)))))
}

impl Triggers {
    /// Gives a name for the workflow that nobody else's can take over.
    pub(crate) async fn check_start(
        &self,
        id: TenantId,
        account: UserId,
        Wanted { workflow, pool, variables, unknown }: Wanted<'_>,
    ) -> Result<Result<String, Obstacle>> {
        let mut tenant = self.store.tenant(id).await?;
        let Some(handle) = active_handle(&mut tenant, account).await? else {
            return Ok(Err(Obstacle("/runAs", NO_ACCOUNT.into())));
        };
        let actor = Actor { user: account, ..Actor::operator(id, None) };
        let located = async {
            let reference = Reference::parse(workflow)?;
            let located = self.library.locate(&mut tenant, actor, &reference).await?.runnable()?;
            Ok((reference, located))
        };
        let (reference, located) = match located.await {
            Err(Problem { code: Code::WorkflowNotFound, message, .. }) => {
                let fix = format!("If it exists, make it public, or make '{handle}' a maintainer.");
                return Ok(Err(Obstacle("/workflowId", format!("{message} {fix}"))));
            }
            Err(Problem { code: Code::VersionWithdrawn, message, .. }) => {
                return Ok(Err(Obstacle("/workflowId", message)));
            }
            found => found?,
        };
        if let Some(pool) = pool {
            let objection = match tenant.pool_terms(pool, account).await? {
                None => Some(format!("There is no pool '{pool}'. Make it with `clew pool set`.")),
                Some(terms) if terms.may_start => None,
                Some(_) => {
                    Some(format!("'{handle}' is not among the `starters` of '{pool}'. Add it."))
                }
            };
            if let Some(message) = objection {
                return Ok(Err(Obstacle("/pool", message)));
            }
        }
        drop(tenant);

        match self.runs.check_start(actor, located.version).await {
            Err(Problem {
                code: Code::InvalidInput | Code::Forbidden | Code::StartPreconditionChanged,
                message,
                ..
            }) => {
                return Ok(Err(Obstacle("/workflowId", message)));
            }
            checked => checked?,
        }
        let program = self.library.program(id, located.version).await?;
        let faults = offload(move || {
            let workflow = &program.workflow;
            let mut checked = variables.clone();
            for (name, _) in
                workflow.parameters().filter(|(name, _)| unknown.iter().any(|it| it == name))
            {
                checked.remove(name);
            }
            let unfit = workflow.check_parameters(&checked).err().unwrap_or_default();
            [unfit, workflow.missing_parameters(&variables, &Parts::default())].concat()
        });
        let faults = faults.await?;
        Ok(match reference {
            _ if !faults.is_empty() => Err(Obstacle("/variables", faults.join(" "))),
            Reference::Id(id) => Ok(id.to_string()),
            Reference::Slug { .. } => Ok(format!("{}/{}", located.owner_handle, located.slug)),
        })
    }
}

pub(crate) async fn active_handle(
    tenant: &mut TenantTx,
    account: UserId,
) -> Result<Option<String>> {
    let member = tenant.member(account).await?;
    let may_act = member.status == MemberStatus::Active && member.role != Role::Auditor;
    Ok(may_act.then_some(member.handle))
}
