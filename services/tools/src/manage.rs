//! The arguments of `manage`.

use clew_edge::json;
use clew_library::{
    Changes, Edit, GetWorkflow, Position, Query, Reference, SavePlaybook, Search, VariableFilter,
};
use clew_protocol::{Problem, Result};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{
    Arguments, Call,
    arguments::reference,
    playbooks::PlaybookCall,
    sharing::SharingCall,
    workflows::{Change, Read, WorkflowCall},
};

const ADDED_BY_GET: [&str; 9] = [
    "success",
    "workflowId",
    "ownerHandle",
    "revision",
    "structure",
    "totalNodes",
    "hasMore",
    "nextOffset",
    "validation",
];

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Action {
    Create,
    Validate,
    Get,
    GetStructure,
    GetNode,
    GetNodes,
    ListNodes,
    SearchNodes,
    ListVariables,
    AnalyzeVariables,
    GetVariable,
    Diff,
    History,
    GetRevision,
    CompareRevisions,
    Edit,
    SetVariable,
    DeleteVariable,
    CloneNode,
    MoveNode,
    Rollback,
    Copy,
    SetVisibility,
    Delete,
    CreateInvite,
    AcceptInvite,
    ListInvites,
    RevokeInvite,
    ListAccess,
    RevokeAccess,
    ListPlaybooks,
    GetPlaybook,
    SavePlaybook,
    DeletePlaybook,
}

pub(crate) fn parse(given: &mut Arguments) -> Result<Call> {
    let for_library = |call| Ok(Call::Workflows(Box::new(call)));
    let read = |what, given: &mut _| for_library(WorkflowCall::Read(reference(given)?, what));
    let query = |query, given: &mut _| read(Read::Query(query), given);
    let change = |change, given: &mut Arguments| {
        let (reference, expected_revision) =
            (reference(given)?, given.optional("expectedRevision")?);
        for_library(WorkflowCall::Change { reference, change, expected_revision })
    };
    let edit = |edit, given: &mut _| change(Change::One(edit), given);

    match given.required("action")? {
        Action::Create => for_library(WorkflowCall::Create {
            definition: definition(given)?,
            overwrite: given.or_default("overwrite")?,
        }),
        Action::Validate => for_library(WorkflowCall::Validate(definition(given)?)),
        Action::Get => for_library(WorkflowCall::Get(get(given)?)),
        Action::GetStructure => {
            let graph = given.optional("graph")?.unwrap_or(true);
            query(Query::Structure { graph, detailed: given.or_default("detailed")? }, given)
        }
        Action::GetNode => query(Query::Node(given.required("nodeId")?), given),
        Action::GetNodes => query(Query::Nodes(node_ids(given)?), given),
        Action::ListNodes => query(list_nodes(given)?, given),
        Action::SearchNodes => query(Query::Search(search(given)?), given),
        Action::ListVariables => query(Query::ListVariables(variable_filter(given)?), given),
        Action::AnalyzeVariables => query(Query::AnalyzeVariables, given),
        Action::GetVariable => query(Query::Variable(given.required("variableName")?), given),
        Action::Diff => {
            let other = Reference::parse(&given.required::<String>("compareWorkflowId")?)?;
            read(Read::Diff(other), given)
        }
        Action::History => read(Read::History(given.page_of(50)?), given),
        Action::GetRevision => read(Read::Revision(given.required("revision")?), given),
        Action::CompareRevisions => {
            let (from, to) = (given.required("fromRevision")?, given.required("toRevision")?);
            read(Read::Comparison { from, to }, given)
        }
        Action::Edit => change(Change::Several(changes(given)?), given),
        Action::SetVariable => edit(set_variable(given)?, given),
        Action::DeleteVariable => {
            edit(Edit::DeleteVariable(given.required("variableName")?), given)
        }
        Action::CloneNode => {
            let (id, new_id) = (given.required("nodeId")?, given.name("newId")?);
            edit(Edit::CloneNode { id, new_id }, given)
        }
        Action::MoveNode => {
            edit(Edit::MoveNode { id: given.required("nodeId")?, to: position(given)? }, given)
        }
        Action::Rollback => {
            let change = Change::Rollback(given.required("revision")?);
            let Some(expected) = given.optional("expectedRevision")? else {
                return Err(Problem::invalid(
                    "`expectedRevision` is required. `history` shows the current revision first.",
                ));
            };
            let (reference, expected_revision) = (reference(given)?, Some(expected));
            for_library(WorkflowCall::Change { reference, change, expected_revision })
        }
        Action::Copy => change(Change::Copy { new_name: given.name("newName")? }, given),
        Action::SetVisibility => change(Change::Visibility(given.required("visibility")?), given),
        Action::Delete => change(Change::Delete, given),

        Action::CreateInvite => Ok(Call::Sharing(SharingCall::CreateInvite {
            reference: reference(given)?,
            ttl_ms: given.optional("ttlMs")?,
        })),
        Action::AcceptInvite => {
            Ok(Call::Sharing(SharingCall::AcceptInvite(given.required("token")?)))
        }
        Action::ListInvites => Ok(Call::Sharing(SharingCall::ListInvites {
            reference: reference(given)?,
            active_only: given.optional("activeOnly")?.unwrap_or(true),
            page: given.page_of(50)?,
        })),
        Action::RevokeInvite => {
            Ok(Call::Sharing(SharingCall::RevokeInvite(given.required("inviteId")?)))
        }
        Action::ListAccess => {
            Ok(Call::Sharing(SharingCall::ListAccess(reference(given)?, given.page_of(50)?)))
        }
        Action::RevokeAccess => Ok(Call::Sharing(SharingCall::RevokeAccess {
            reference: reference(given)?,
            member: given.required("targetUserId")?,
        })),

        Action::ListPlaybooks => Ok(Call::Playbooks(PlaybookCall::List(given.page_of(50)?))),
        Action::GetPlaybook => Ok(Call::Playbooks(PlaybookCall::Get(given.required("name")?))),
        Action::SavePlaybook => Ok(Call::Playbooks(PlaybookCall::Save(SavePlaybook {
            name: given.required("name")?,
            content: given.required("content")?,
            visibility: given.optional("visibility")?,
        }))),
        Action::DeletePlaybook => {
            Ok(Call::Playbooks(PlaybookCall::Delete(given.required("name")?)))
        }
    }
}

/// A definition, or a whole answer of `get`, which is the obvious way to copy a workflow.
fn definition(given: &mut Arguments) -> Result<Value> {
    let mut definition: Map<_, _> = given.required("workflow")?;
    if definition.contains_key("truncated") {
        return Err(Problem::invalid(
            "`workflow` is an answer whose long values were cut. Read it whole with `part`, or \
             use `copy`, `edit` or the `token` tool.",
        ));
    }
    if definition.contains_key("totalNodes") {
        if definition.get("hasMore") == Some(&Value::Bool(true)) {
            return Err(Problem::invalid(
                "`workflow` is one page of `get`. Join the `nodes` of all pages, and drop `hasMore`.",
            ));
        }
        definition.retain(|key, _| !ADDED_BY_GET.contains(&key.as_str()));
    }
    Ok(definition.into())
}

fn get(given: &mut Arguments) -> Result<GetWorkflow> {
    Ok(GetWorkflow {
        reference: reference(given)?,
        include_nodes: given.optional("includeNodes")?.unwrap_or(true),
        include_validation: given.optional("includeValidation")?.unwrap_or(true),
        offset: given.or_default("offset")?,
        limit: given.optional("limit")?,
    })
}

fn node_ids(given: &mut Arguments) -> Result<Vec<String>> {
    let ids = Some(given.list("nodeIds")?).filter(|ids| !ids.is_empty());
    ids.ok_or_else(|| Problem::invalid("`nodeIds` is required. Name at least one node."))
}

fn list_nodes(given: &mut Arguments) -> Result<Query> {
    let length = given.optional("previewLength")?.unwrap_or(100);
    let preview = given.or_default::<bool>("includePreview")?.then_some(length);
    Ok(Query::ListNodes { types: given.list("typeFilter")?, preview })
}

fn search(given: &mut Arguments) -> Result<Search> {
    let query = given.name("query")?;
    let query = query.ok_or_else(|| Problem::invalid("`query` is required. Add some text."))?;
    Problem::check_length("query", &query, 1_000)?;
    Ok(Search {
        query,
        include_variables: given.or_default("includeVariables")?,
        snippets_only: given.or_default("snippetMode")?,
    })
}

fn variable_filter(given: &mut Arguments) -> Result<VariableFilter> {
    Ok(VariableFilter {
        names: given.list("variableNames")?,
        query: given.name("query")?,
        types: given.list("variableTypes")?,
        has_default: given.optional("hasDefault")?,
        externally_writable: given.optional("externallyWritable")?,
    })
}

fn set_variable(given: &mut Arguments) -> Result<Edit> {
    let value: Value = given.required("variableValue")?;
    let decoded = json::decoded(&value);
    Ok(Edit::SetVariable { name: given.required("variableName")?, value, decoded })
}

fn position(given: &mut Arguments) -> Result<Position> {
    match (given.optional("targetIndex")?, given.name("afterNodeId")?) {
        (Some(index), None) => Ok(Position::Index(index)),
        (None | Some(0), Some(id)) => Ok(Position::After(id)),
        _ => Err(Problem::invalid("Give either `targetIndex` or `afterNodeId`.")),
    }
}

/// Of the fields that are replaced whole, a blank is a value. Of these it is none.
fn changes(given: &mut Arguments) -> Result<Box<Changes>> {
    const ADDITIVE: [&str; 5] =
        ["metadata", "removeNodes", "updateNodes", "addNodes", "removeConnections"];
    let mut changes: Map<String, Value> = given.required("changes")?;
    changes
        .retain(|name, value| !(ADDITIVE.contains(&&**name) && (value.is_null() || value == "")));
    json::typed("changes", Value::from(changes))
}
