//! Reads a definition, of either generation of the format, into a [`Workflow`].

mod field;
mod guidance;
mod holds;
mod node;
mod outline;
mod parallel;
mod routing;
mod service_nodes;

use std::sync::{Arc, OnceLock};

use clew_json::js;
use serde_json::Value;

pub use self::field::{Field, Findings, Object};
pub(crate) use self::routing::condition;
use crate::{
    definition::{ExternalWrite, Global, Graph, Metadata, Registry, Tuning, Workflow},
    fault::{Place, Report},
    limits::MAX_JSON_DEPTH,
    text::{is_digits, is_slug},
    variables::Datum,
};

const CURRENT_SCHEMA_VERSION: u32 = 1;

/// The workflow, unless its shape is wrong, and the faults that reading it found.
pub(crate) fn workflow(definition: &Value) -> (Option<Workflow>, Report) {
    if js::tree_nests_deeper_than(definition, MAX_JSON_DEPTH) {
        let message =
            format!("The workflow nests deeper than the limit of {MAX_JSON_DEPTH} levels.");
        let fault =
            Place::default().fault("too-deep", message, "Flatten its deepest schema or value.");
        return (None, Report { errors: vec![fault], warnings: Vec::new() });
    }
    let findings = Findings::default();
    let workflow = Field::root(definition, &findings).closed_object(top_level);
    let (report, has_right_shape) = findings.finish();
    (workflow.filter(|_| has_right_shape), report)
}

fn top_level(top: &Object<'_>) -> Option<Workflow> {
    let metadata = metadata(&top.required("metadata").object());
    let nodes = top.required("nodes").items_within(1..=usize::MAX);
    let nodes = nodes.iter().filter_map(node::read).collect();
    let globals = top.read("variableRegistry", |registry| {
        registry.entries().iter().map(|(name, entry)| ((*name).into(), global(entry))).collect()
    });
    let registry = Registry { globals, is_current: metadata.schema_version > 0 };
    let system_reminder = top.read("systemReminder", |text| text.string().to_owned());
    let external_writes = top.read("runtimePolicy", |policy| policy.closed_object(runtime_policy));
    let outline = top.read("progress", |progress| progress.open_object(outline::read));
    let tuning = guidance::of_workflow(top);
    let redacts_answers = top.read("redactAnswers", Field::boolean).unwrap_or_default();
    let id = top.read("id", Field::string);
    let slug = top.read("slug", |slug| slug.string_that(is_slug, "made of a-z, 0-9 and -"));
    top.read("owner", Field::string);
    top.read("visibility", |visibility| visibility.one_of(&["public", "private"]));
    top.list("maintainers", |member| member.filled_string().len());
    top.read("$schema", Field::string);

    let graph = Graph::link(nodes)?;
    let answers = graph.nodes.iter().filter_map(|node| node.directive()?.schema.as_ref());
    let globals = registry.iter().map(|(_, global)| &global.entry);
    let has_costly_schemas =
        answers.map(|schema| &schema.written).chain(globals).any(crate::schema::may_be_costly);
    Some(Workflow {
        own_names: id.into_iter().chain(slug).map(str::to_owned).collect(),
        baseline: Arc::new(graph.baseline(&registry)),
        external_writes: external_writes.unwrap_or_default(),
        is_guided: redacts_answers
            || tuning != Tuning::default()
            || graph.nodes.iter().any(|node| node.guidance().is_some()),
        tuning,
        redacts_answers,
        has_costly_schemas,
        playbooks: OnceLock::new(),
        needed_at_start: OnceLock::new(),
        metadata,
        system_reminder,
        registry,
        outline,
        graph,
    })
}

fn metadata(metadata: &Object<'_>) -> Metadata {
    let is_version = |text: &str| text.split('.').count() == 3 && text.split('.').all(is_digits);
    let version = metadata.required("version");
    Metadata {
        name: metadata.required("name").filled_string().to_owned(),
        description: metadata.required("description").filled_string().to_owned(),
        version: version.string_that(is_version, "three numbers, such as \"1.0.0\"").to_owned(),
        author: metadata.read("author", |author| author.string().to_owned()),
        tags: metadata.list("tags", |tag| tag.string().to_owned()),
        schema_version: metadata
            .read("schemaVersion", |version| version.integer(0..=CURRENT_SCHEMA_VERSION))
            .unwrap_or_default(),
    }
}

fn global(field: &Field<'_>) -> Global {
    let entry = field.object();
    entry.required("type");
    entry.required("description").filled_string();
    Global {
        place: field.place.clone(),
        entry: field.value.cloned().unwrap_or_default(),
        default: entry
            .present("default")
            .and_then(|default| default.value.cloned())
            .map(Datum::authored),
        is_parameter: entry.read("parameter", Field::boolean).unwrap_or_default(),
        compiled: OnceLock::new(),
    }
}

fn runtime_policy(policy: &Object<'_>) -> Vec<ExternalWrite> {
    let writes = policy.read("externalVariableWrites", Field::entries).unwrap_or_default();
    let read = |(name, rule): &(&str, Field<'_>)| ExternalWrite {
        global: rule.located((*name).to_owned()),
        nodes: rule.closed_object(|rule| rule.list("allowedNodeIds", Field::name)),
    };
    writes.iter().map(read).collect()
}

impl Workflow {
    /// Parses and compiles a definition. Only errors of shape fail it, never a rule of
    /// [`validate`](crate::validate), so a stored version still opens when the rules grow stricter.
    pub fn compile(definition: &Value) -> Result<Self, Report> {
        let (workflow, report) = workflow(definition);
        workflow.ok_or(report)
    }
}
