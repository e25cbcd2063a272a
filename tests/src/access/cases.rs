//! Who may call what, written down apart from the server's own rules.
//!
//! A body is a JSON object without its braces. `$name` is one of the [things](super::things).

use super::{ROLES, SCOPES};

#[derive(Clone, Copy)]
pub enum Need {
    Nothing,
    Operator,
    /// Any one of the scopes will do.
    Member {
        scopes: &'static [&'static str],
        roles: &'static [&'static str],
    },
}

pub const WORKERS: &[&str] = &["owner", "admin", "member"];
pub const OVERSEERS: &[&str] = &["owner", "admin", "auditor"];
pub const ADMINS: &[&str] = &["owner", "admin"];

const ANYBODY: Need = Need::Member { scopes: &SCOPES, roles: &ROLES };
const READ: Need = Need::Member { scopes: &["runs"], roles: &ROLES };
const WORK: Need = Need::Member { scopes: &["runs"], roles: WORKERS };
const BROWSE: Need = Need::Member { scopes: &["runs", "workflows"], roles: &ROLES };
const AUTHOR: Need = Need::Member { scopes: &["workflows"], roles: WORKERS };
const CURATE: Need = Need::Member { scopes: &["workflows", "admin"], roles: WORKERS };
const READ_POOLS: Need = Need::Member { scopes: &["runs", "admin"], roles: &ROLES };
const LIFT: Need = Need::Member { scopes: &["admin"], roles: WORKERS };
const OVERSEE: Need = Need::Member { scopes: &["admin"], roles: OVERSEERS };
const ADMINISTER: Need = Need::Member { scopes: &["admin"], roles: ADMINS };
const OPERATE: Need = Need::Operator;

pub struct Case {
    pub need: Need,
    /// A method and a path under `/api/v1`, or a tool and its action.
    pub line: &'static str,
    pub body: &'static str,
    /// What somebody who may call it is told, where that is not success.
    pub ends_in: Option<&'static str>,
}

macro_rules! cases {
    ($($need:expr => $line:literal $($body:literal)? $(-> $code:ident)?;)+) => {
        vec![$(Case {
            need: $need,
            line: $line,
            body: concat!($($body)?),
            ends_in: None$(.or(Some(stringify!($code))))?,
        }),+]
    };
}

pub fn rest() -> Vec<Case> {
    cases! {
        Need::Nothing => "GET /workflow.schema.json";

        BROWSE => "GET /workflows";
        AUTHOR => "POST /workflows" "$fields";
        BROWSE => "GET /workflows/$workflow";
        AUTHOR => "PUT /workflows/$workflow" "$fields";
        AUTHOR => "PATCH /workflows/$workflow" r#""systemReminder":"r""#;
        AUTHOR => "DELETE /workflows/$workflow";
        BROWSE => "GET /workflows/$workflow/file";
        BROWSE => "GET /workflows/$workflow/versions";
        BROWSE => "GET /workflows/$workflow/versions/=1";
        AUTHOR => "PUT /workflows/$workflow/maintainers" r#""maintainers":["member"]"#;
        ADMINISTER => "PUT /workflows/$workflow/owner" r#""member":"member""#;
        ADMINISTER => "PUT /playbooks/$playbook/owner" r#""member":"member""#;
        ADMINISTER => "PUT /runs/$run/owner" r#""member":"member""#;
        ADMINISTER => "POST /workflows/$workflow/versions/=1/withdraw";

        WORK => "POST /starts" r#""workflowId":"$workflow""#;
        WORK => "POST /starts/$start/execute";
        WORK => "POST /runs" r#""workflowId":"$workflow""#;
        READ => "GET /runs";
        READ => "GET /attention";
        READ => "GET /runs/$run";
        READ => "GET /runs/$run/step";
        READ => "GET /runs/$run/history";
        READ => "GET /runs/$run/diagnosis";
        READ => "GET /runs/$ended/events";
        READ => "GET /runs/$ended/result";
        READ => "POST /runs/$ended/verifications" r#""workflowId":"quick-task","gate":"g""#;
        WORK => "PUT /runs/$run/attempts/$attempt" r#""input":{"text":"a"}"#;
        WORK => "POST /runs/$run/usage"
            r#""nodeId":"work","model":"m","calls":1,"inputTokens":1,"outputTokens":1"#;
        WORK => "POST /runs/$run/stop" r#""reason":"r""#;
        WORK => "POST /runs/$run/recover" r#""nodeId":"work""# -> RECOVERY_REFUSED;
        WORK => "POST /runs/$run/unlock" r#""pin":"123456""# -> INVALID_INPUT;
        WORK => "PUT /runs/$run/variables/=count"
            r#""value":1,"expectedRevision":9,"expectedContextRevision":"0""# -> REVISION_CONFLICT;

        WORK => "POST /runs/$run/signals/=go" -> INVALID_INPUT;
        WORK => "POST /runs/$run/forks" r#""step":1"# -> INVALID_INPUT;
        WORK => "POST /workflows/$workflow/migrations";
        READ => "POST /workflows/$workflow/rehearsals" "$fields";

        READ_POOLS => "GET /pools";
        READ_POOLS => "GET /pools/$pool";
        ADMINISTER => "PUT /pools/$fresh" r#""members":["admin"]"#;
        ADMINISTER => "DELETE /pools/$pool";
        OVERSEE => "GET /triggers";
        OVERSEE => "GET /triggers/$trigger";
        OVERSEE => "GET /triggers/$trigger/firings";
        ADMINISTER => "PUT /triggers/$fresh" r#""on":{"cron":"0 0 29 2 *"},"signal":{"name":"s","key":"k"}"#;
        ADMINISTER => "PUT /triggers/$trigger/paused" r#""paused":true"#;
        ADMINISTER => "POST /triggers/$trigger/test" r#""event":{}"#;
        ADMINISTER => "DELETE /triggers/$trigger";
        READ_POOLS => "GET /usage";
        WORK => "POST /pools/$pool/claims" r#""runner":"r""#;
        WORK => "POST /claims/$claim/heartbeat";
        WORK => "POST /claims/$claim/output" r#""offset":0,"text":"t""#;
        WORK => "DELETE /claims/$claim";
        READ => "GET /runs/$run/claims";
        READ => "GET /runs/$run/branches";
        WORK => "POST /runs/$run/branches/rerun" -> INVALID_INPUT;
        READ => "GET /runs/$claimed/claims/$claim/output";
        LIFT => "POST /runs/$run/resume" r#""spendLimit":{"tokens":5}"#;

        READ => "GET /runs/$run/context";
        WORK => "POST /runs/$run/context" r#""action":"search","query":"q""#;
        READ => "GET /runs/$run/decisions";
        READ => "POST /previews" r#""workflowId":"$workflow","nodeId":"work""#;
        READ => "GET /memory";
        WORK => "DELETE /memory?target=user";
        ANYBODY => "GET /knowledge";
        CURATE => "POST /knowledge" r#""files":[{"path":"docs/$fresh.md","text":"t"}]"#;
        CURATE => "POST /knowledge" r#""files":[],"parts":["$part"]"#;
        CURATE => "POST /knowledge-parts" r#""files":[{"path":"docs/$fresh.md","text":"t"}]"#;
        ANYBODY => "GET /knowledge/=doc/$doc";
        ANYBODY => "GET /knowledge/=doc/$doc/versions";
        CURATE => "DELETE /knowledge/=doc/$doc";
        ANYBODY => "GET /projects";
        ANYBODY => "GET /prompts";
        ANYBODY => "GET /skill-proposals";
        WORK => "POST /skill-proposals" r#""text":"---\nname: a\ndescription: d\n---""#;

        READ => "GET /notes";
        READ => "GET /notes/$note";
        WORK => "PUT /notes/$fresh" r#""value":"v""#;
        WORK => "DELETE /notes/$note";
        READ => "GET /notes/$note/versions";
        READ => "GET /notes/$note/versions/=1";
        ANYBODY => "GET /settings";
        ADMINISTER => "PUT /settings/=retention.days" r#""value":30"#;
        ADMINISTER => "DELETE /settings/=retention.days";

        OVERSEE => "GET /members";
        OVERSEE => "GET /members/$account";
        ADMINISTER => "DELETE /members/$account";
        ADMINISTER => "POST /members/$account/block";
        ADMINISTER => "POST /service-accounts" r#""name":"$fresh""#;
        ADMINISTER => "POST /service-accounts/$account/tokens" r#""name":"t""#;
        OVERSEE => "GET /tokens";
        ADMINISTER => "POST /tokens" r#""name":"t""#;
        ADMINISTER => "DELETE /tokens/$token";
        OVERSEE => "GET /grants";
        ADMINISTER => "DELETE /grants/$grant";
        OVERSEE => "GET /webhooks";
        ADMINISTER => "POST /webhooks" r#""url":"http://127.0.0.1:9/","events":["run.waiting"]"#;
        ADMINISTER => "DELETE /webhooks/$webhook";
        OVERSEE => "GET /webhooks/$webhook/dead-letters";
        ADMINISTER => "POST /webhooks/$webhook/enable";
        ADMINISTER => "POST /webhooks/$webhook/test";
        OVERSEE => "GET /webhooks/$webhook/deliveries";
        ADMINISTER => "POST /webhooks/$webhook/redeliver";
        OVERSEE => "GET /audit";
        OVERSEE => "GET /audit/export";
        OVERSEE => "GET /audit/checkpoint";

        OPERATE => "GET /encryption-keys";
        OPERATE => "POST /signing-keys/rotate";
        OPERATE => "GET /erasures";
        OPERATE => "GET /tenants";
        OPERATE => "POST /tenants" r#""slug":"$fresh","owner":{"email":"o@example.com"}"#;
        OPERATE => "GET /tenants/=home";
        OPERATE => "DELETE /tenants/$spare";
        OPERATE => "POST /tenants/=default/suspend";
        OPERATE => "POST /tenants/=default/resume";
        OPERATE => "GET /tenants/=home/quotas";
        OPERATE => "PATCH /tenants/=home/quotas" r#""liveRuns":5000"#;
        OPERATE => "GET /tenants/=home/usage";
        OPERATE => "GET /tenants/=home/export";
        OPERATE => "GET /tenants/=home/audit";
        OPERATE => "GET /tenants/=home/audit/export";
        OPERATE => "GET /tenants/=home/audit/checkpoint";
        OPERATE => "POST /tenants/=home/runs/$run/unlock" -> INVALID_INPUT;
        OPERATE => "GET /tenants/=home/members";
        OPERATE => "POST /tenants/=home/invitations" r#""email":"$fresh@example.com""#;
        OPERATE => "DELETE /tenants/=home/members/$account";
        OPERATE => "PUT /tenants/=home/members/$account/role" r#""role":"auditor""#;
        OPERATE => "POST /tenants/=home/members/$account/block";
        OPERATE => "POST /tenants/=home/members/$account/unblock";
        OPERATE => "POST /tenants/=home/members/$person/reset-link";
        OPERATE => "GET /tenants/=home/members/=owner/channels";
        OPERATE => "PUT /tenants/=home/members/=owner/channels/=webhook" r#""url":"http://127.0.0.1:9/""#;
        OPERATE => "DELETE /tenants/=home/members/=owner/channels/$channel";
        OPERATE => "POST /tenants/=home/members/=owner/channels/$channel/test";
        OPERATE => "GET /tenants/=home/pools";
        OPERATE => "GET /tenants/=home/pools/$pool";
        OPERATE => "PUT /tenants/=home/pools/$fresh" r#""members":["admin"]"#;
        OPERATE => "DELETE /tenants/=home/pools/$pool";
        OPERATE => "GET /tenants/=home/sso" -> NOT_FOUND;
        OPERATE => "PUT /tenants/=home/sso" r#""issuer":"none","clientId":"c""# -> INVALID_INPUT;
        OPERATE => "DELETE /tenants/=home/sso" -> NOT_FOUND;
        OPERATE => "GET /tenants/=home/sso/requirement" -> NOT_FOUND;
        OPERATE => "PUT /tenants/=home/sso/requirement" r#""required":false"# -> NOT_FOUND;
        OPERATE => "GET /tenants/=home/provisioning" -> NOT_FOUND;
        OPERATE => "DELETE /tenants/=home/provisioning" -> NOT_FOUND;
    }
}

pub fn tools() -> Vec<Case> {
    cases! {
        ANYBODY => "help";
        BROWSE => "list";
        WORK => "start prepare" r#""workflowId":"$workflow""#;
        WORK => "start execute" r#""startAttemptId":"$start""#;
        WORK => "step" r#""processId":"$run","attemptId":"$attempt","input":{"text":"a"}"#;

        WORK => "context read" r#""executionId":"$run","ref":"index:step""#;
        WORK => "context search" r#""executionId":"$run","query":"q""#;
        WORK => "context memory" r#""executionId":"$run","operations":[{"op":"add","text":"t"}]"#;
        WORK => "context note" r#""executionId":"$run","text":"t""#;
        WORK => "context propose" r#""text":"---\nname: a\ndescription: d\n---""#;
        READ => "context inspect" r#""executionId":"$run""#;
        READ => "context preview" r#""workflowId":"$workflow","nodeId":"work""#;

        ANYBODY => "session user";
        READ => "session executions";
        READ => "session current_step" r#""executionId":"$run""#;
        READ => "session execution_context" r#""executionId":"$run""#;
        READ => "session history" r#""executionId":"$run""#;
        READ => "session progress" r#""executionId":"$run""#;
        READ => "session variables" r#""executionId":"$run""#;
        READ => "session reminders" r#""executionId":"$run""#;
        READ => "session progress-image-token" r#""executionId":"$run""# -> NOT_FOUND;
        READ => "session materialize" r#""executionId":"$run""# -> NOT_FOUND;
        READ => "session branches" r#""executionId":"$run""#;
        READ => "session diagnose" r#""executionId":"$run""#;
        READ => "session wait" r#""executionId":"$run""#;
        WORK => "session update-note" r#""executionId":"$run","note":"n""#;
        WORK => "session update-task-title" r#""executionId":"$run","taskTitle":"t",$guards"#;
        WORK => "session set-parent" r#""executionId":"$run","parentExecutionId":"none",$guards"#;
        WORK => "session add-reminder" r#""executionId":"$run","reminderText":"r",$guards"#;
        WORK => "session update-reminder"
            r#""executionId":"$run","reminderId":"$reminder","reminderText":"s",$guards"#;
        WORK => "session remove-reminder" r#""executionId":"$run","reminderId":"$reminder",$guards"#;
        WORK => "session await-user" r#""executionId":"$run","resolve":true"#;
        WORK => "session set-variable"
            r#""executionId":"$run","variableName":"count","variableValue":1,$guards"#;
        WORK => "session stop-execution" r#""executionId":"$run","reason":"r",$guards"#;
        WORK => "session cancel-execution" r#""executionId":"$run",$guards"# -> INVALID_INPUT;
        WORK => "session recover" r#""executionId":"$run","nodeId":"work""# -> RECOVERY_REFUSED;
        READ => "lock status" r#""executionId":"$run""#;
        READ => "lock list" r#""executionId":"$run""#;
        WORK => "lock lock" r#""executionId":"$run","reason":"r""# -> DELIVERY_FAILED;
        WORK => "lock unlock" r#""executionId":"$run","pin":"123456""# -> INVALID_INPUT;

        AUTHOR => "manage create" r#""workflow":$definition"#;
        BROWSE => "manage validate" r#""workflow":$definition"#;
        BROWSE => "manage get" r#""workflowId":"$workflow""#;
        BROWSE => "manage get-structure" r#""workflowId":"$workflow""#;
        BROWSE => "manage get-node" r#""workflowId":"$workflow","nodeId":"work""#;
        BROWSE => "manage get-nodes" r#""workflowId":"$workflow","nodeIds":["work"]"#;
        BROWSE => "manage list-nodes" r#""workflowId":"$workflow""#;
        BROWSE => "manage search-nodes" r#""workflowId":"$workflow","query":"count""#;
        BROWSE => "manage list-variables" r#""workflowId":"$workflow""#;
        BROWSE => "manage analyze-variables" r#""workflowId":"$workflow""#;
        BROWSE => "manage get-variable" r#""workflowId":"$workflow","variableName":"count""#;
        BROWSE => "manage diff" r#""workflowId":"quick-task","compareWorkflowId":"$workflow""#;
        BROWSE => "manage history" r#""workflowId":"$workflow""#;
        BROWSE => "manage get-revision" r#""workflowId":"$workflow","revision":1"#;
        BROWSE => "manage compare-revisions" r#""workflowId":"$workflow","fromRevision":1,"toRevision":1"#;
        AUTHOR => "manage edit" r#""workflowId":"$workflow","changes":{"systemReminder":"r"}"#;
        AUTHOR => "manage set-variable" r#""workflowId":"$workflow","variableName":"count","variableValue":1"#;
        AUTHOR => "manage delete-variable" r#""workflowId":"$workflow","variableName":"spare""#;
        AUTHOR => "manage clone-node" r#""workflowId":"$workflow","nodeId":"work","newId":"more""#;
        AUTHOR => "manage move-node" r#""workflowId":"$workflow","nodeId":"add","targetIndex":1"#;
        AUTHOR => "manage rollback" r#""workflowId":"$workflow","revision":1,"expectedRevision":1"#;
        AUTHOR => "manage copy" r#""workflowId":"$workflow""#;
        AUTHOR => "manage set-visibility" r#""workflowId":"$workflow","visibility":"public""#;
        AUTHOR => "manage delete" r#""workflowId":"$workflow""#;
        AUTHOR => "manage create-invite" r#""workflowId":"$workflow""#;
        AUTHOR => "manage accept-invite" r#""token":"$colleagues_invite""#;
        AUTHOR => "manage list-invites" r#""workflowId":"$workflow""#;
        AUTHOR => "manage revoke-invite" r#""inviteId":"$invite""#;
        AUTHOR => "manage list-access" r#""workflowId":"$workflow""#;
        AUTHOR => "manage revoke-access" r#""workflowId":"$workflow","targetUserId":"$guest""#;
        BROWSE => "manage list-playbooks";
        BROWSE => "manage get-playbook" r#""name":"$playbook""#;
        AUTHOR => "manage save-playbook" r#""name":"$fresh","content":"c""#;
        AUTHOR => "manage delete-playbook" r#""name":"$playbook""#;
        AUTHOR => "token upload";
        BROWSE => "token download" r#""workflowId":"$workflow""#;

        READ => "notes list";
        READ => "notes stats";
        READ => "notes get" r#""key":"$note""#;
        READ => "notes history" r#""key":"$note""#;
        WORK => "notes save" r#""key":"$fresh","value":"v""#;
        WORK => "notes delete" r#""key":"$note""#;
        READ => "artifacts list";
        READ => "artifacts stats";
        WORK => "artifacts upload" r#""name":"a","content":"<html></html>""#;
        WORK => "artifacts update" r#""uuid":"$artifact","content":"<html></html>""#;
        WORK => "artifacts delete" r#""uuid":"$artifact""#;
        WORK => "artifacts token";
        ANYBODY => "settings get";
        ANYBODY => "settings list";
        ADMINISTER => "settings set" r#""key":"retention.days","value":30"#;
        ADMINISTER => "settings reset" r#""key":"retention.days""#;
    }
}
