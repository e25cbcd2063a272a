//! The stored form of a run. Later releases must go on reading every format named here.
//!
//! A run is stored as a small head, which each step rewrites, and immutable pages. Both are JSON,
//! and both list variables. A variable that was just written goes into the head, or into a page of
//! its own if it is large. When the head fills up, its variables move to one shared page. So a step
//! serializes what it has written and a bounded remainder, however much the run has gathered.
//!
//! A shared page can hold values that were overwritten since. Of two records with one position,
//! the later page wins, and the head wins over all pages. A page goes once none of it is current.
//!
//! The run's pins, its lineage, what events have brought, and what each frame's gates have read, are pages of one
//! nameless variable.

use std::{
    borrow::Cow,
    collections::{BTreeMap, HashMap},
    num::NonZeroU16,
    ops::Not,
    sync::Arc,
};

use clew_json::{Json, to_bytes};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::DeserializeOwned};
use serde_json::value::RawValue;

use super::{
    Program, RunState, Signal,
    paged::Paged,
    state::{Frame, Status},
};
use crate::variables::{Datum, Slot};

const FORMAT: u32 = 1;
/// A larger variable gets a page of its own.
const MAX_INLINE_BYTES: usize = 1 << 10;
/// How much a frame's variables may take of the head.
const MAX_HEAD_BYTES: usize = 2 << 10;
/// About what a record takes besides its name and its value.
const RECORD_BYTES: usize = 28;

/// The changes to a run's stored form since it was last encoded or restored.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Encoded {
    /// Replaces the stored head.
    pub head: Vec<u8>,
    /// New pages, under ids that the run has never used.
    pub added: Vec<(i64, Vec<u8>)>,
    /// The pages that are no longer needed.
    pub removed: Vec<i64>,
}

#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    #[error("The run is stored in format {0}, and this release reads only format {FORMAT}.")]
    UnknownFormat(u32),
    #[error("The stored run is not well-formed: {0}")]
    Malformed(#[from] serde_json::Error),
    #[error("The stored run lacks its page {0}.")]
    MissingPage(i64),
    #[error("The stored run lacks a frame or a variable.")]
    Incomplete,
    #[error("The stored run needs the workflow version {0}, which was not supplied.")]
    WrongProgram(String),
    #[error("The stored run stands on the node \"{0}\", which its workflow does not have.")]
    UnknownNode(String),
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Head<'a> {
    format: u32,
    status: Status,
    last_page: i64,
    frames: Vec<FrameRecord<'a>>,
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    signals: Cow<'a, [Signal]>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    annex: Option<Arc<RawValue>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pins: Option<i64>,
    /// In place of `signals`, while one of them is an event's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    paged_signals: Option<i64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    outside: Option<i64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    lineage: Option<i64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    fan_outs_in_a_row: Option<NonZeroU16>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct FrameRecord<'a> {
    version: Cow<'a, str>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    execution_id: Option<Arc<str>>,
    node: Cow<'a, str>,
    /// In ascending order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pages: Vec<i64>,
    variables: Vec<Variable<'a>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    passed: Vec<Arc<str>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    readings: Option<i64>,
    #[serde(default, skip_serializing_if = "Not::not")]
    was_refused: bool,
}

/// An object or, if it has only its first three fields, an array of those.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(remote = "Self", rename_all = "camelCase")]
struct Variable<'a> {
    /// The position among the variables that the frame has written.
    at: usize,
    name: Cow<'a, str>,
    value: Json,
    /// Whether the value is the workflow author's text, and may be rendered.
    #[serde(default, skip_serializing_if = "Not::not")]
    authored: bool,
    #[serde(default, skip_serializing_if = "Not::not")]
    removed: bool,
    /// The fields that are left over from an earlier visit or, if it is empty, the whole value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    left_over: Option<Cow<'a, [String]>>,
}

impl Serialize for Variable<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self { at, name, value, authored: false, removed: false, left_over: None } => {
                (at, name, value).serialize(serializer)
            }
            _ => Self::serialize(self, serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Variable<'_> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::deserialize(deserializer)
    }
}

impl<'a> Variable<'a> {
    fn new(at: usize, name: &'a str, datum: Option<&'a Datum>) -> Self {
        Self {
            at,
            name: name.into(),
            value: datum.map(|datum| datum.value.clone()).unwrap_or_default(),
            authored: datum.is_some_and(|datum| datum.template.is_some()),
            removed: datum.is_none(),
            left_over: datum.and_then(Datum::left_over_fields).map(Cow::Borrowed),
        }
    }

    fn into_slot(self, page: Option<i64>) -> (Arc<str>, Slot) {
        let value = self.value;
        let datum = (!self.removed).then(|| match self.left_over {
            Some(fields) => Datum::left_over(value, fields.into_owned()),
            None if self.authored => Datum::authored(value),
            None => Datum::inert(value),
        });
        (self.name.into(), Slot { datum, page })
    }
}

impl RunState {
    /// The changes since the last call, or since the state was restored. The state takes them as
    /// stored, so if storing them fails, drop it.
    pub fn encode(&mut self) -> Encoded {
        let mut pager = Pager { last_page: self.last_page, added: Vec::new() };
        let frames = std::iter::once(&mut self.root).chain(&mut self.children);
        let frames: Vec<_> = frames.map(|frame| pager.frame(frame)).collect();
        let pins = (!self.pins.is_empty()).then(|| pager.apart(&mut self.pins));
        let outside = (!self.outside.is_empty()).then(|| pager.apart(&mut self.outside));
        let lineage = (self.lineage.depth > 0).then(|| pager.apart(&mut self.lineage));
        let has_events = self.signals.iter().any(|signal| signal.outside.is_some());
        let paged_signals = has_events.then(|| pager.apart(&mut self.signals));
        let pages = frames.iter().flat_map(|frame| frame.pages.iter().chain(&frame.readings));
        let mut live: Vec<_> = pages
            .chain([&pins, &outside, &paged_signals, &lineage].into_iter().flatten())
            .copied()
            .collect();
        live.sort_unstable();
        let Pager { last_page, added } = pager;
        let annex = self.annex.clone();
        let (format, status) = (FORMAT, self.status);
        let signals = if has_events { Cow::default() } else { Cow::from(self.signals.as_slice()) };
        let head = Head {
            format,
            status,
            last_page,
            frames,
            signals,
            annex,
            pins,
            paged_signals,
            outside,
            lineage,
            fan_outs_in_a_row: NonZeroU16::new(self.fan_outs_in_a_row),
        };
        let head = to_bytes(&head, 256);

        self.last_page = last_page;
        let mut removed = std::mem::replace(&mut self.stored_pages, live);
        removed.retain(|page| self.stored_pages.binary_search(page).is_err());
        Encoded { head, added, removed }
    }
}

struct Pager {
    last_page: i64,
    added: Vec<(i64, Vec<u8>)>,
}

impl Pager {
    fn frame<'a>(&mut self, frame: &'a mut Frame) -> FrameRecord<'a> {
        let readings = (!frame.readings.is_empty()).then(|| self.apart(&mut frame.readings));
        let mut pages = Vec::new();
        let (mut variables, mut their_pages) = (Vec::new(), Vec::new());
        let mut head_bytes = 0;
        for (at, (name, slot)) in frame.context.slots_mut().enumerate() {
            if let Some(page) = slot.page {
                pages.push(page);
                continue;
            }
            let size = slot.size(name);
            let variable = Variable::new(at, name, slot.datum.as_deref());
            if size > MAX_INLINE_BYTES {
                pages.push(*slot.page.insert(self.add(&[variable])));
            } else {
                head_bytes += size + RECORD_BYTES;
                variables.push(variable);
                their_pages.push(&mut slot.page);
            }
        }
        if head_bytes > MAX_HEAD_BYTES {
            let shared = self.add(&std::mem::take(&mut variables));
            their_pages.into_iter().for_each(|page| *page = Some(shared));
            pages.push(shared);
        }
        pages.sort_unstable();
        pages.dedup();
        FrameRecord {
            version: Cow::Borrowed(&frame.program.version_id),
            execution_id: frame.execution_id.clone(),
            node: Cow::Borrowed(&frame.node.id),
            pages,
            variables,
            passed: frame.passed.clone(),
            readings,
            was_refused: frame.was_refused,
        }
    }

    fn apart<T: Serialize>(&mut self, part: &mut Paged<T>) -> i64 {
        let page = part.page.unwrap_or_else(|| {
            let value = serde_json::to_value(&**part).unwrap_or_default().into();
            self.add(&[Variable { value, ..Variable::default() }])
        });
        *part.page.insert(page)
    }

    fn add(&mut self, variables: &[Variable<'_>]) -> i64 {
        self.last_page += 1;
        let room = variables.iter().map(|it| RECORD_BYTES + it.name.len() + it.value.footprint());
        self.added.push((self.last_page, to_bytes(&variables, room.sum())));
        self.last_page
    }
}

/// A run read from storage, which needs its workflows to become a [`RunState`].
#[derive(Debug)]
pub struct StoredState {
    head: Head<'static>,
    pages: HashMap<i64, Vec<Variable<'static>>>,
}

impl StoredState {
    /// Reads the latest head, and the pages that were added and not removed, in any order.
    pub fn parse(head: &[u8], values: Vec<(i64, Vec<u8>)>) -> Result<Self, DecodeError> {
        #[derive(Deserialize)]
        struct Preamble {
            format: u32,
        }
        match serde_json::from_slice(head)? {
            Preamble { format: FORMAT } => {}
            Preamble { format } => return Err(DecodeError::UnknownFormat(format)),
        }
        let pages = values.into_iter().map(|(id, page)| Ok((id, serde_json::from_slice(&page)?)));
        Ok(Self {
            head: serde_json::from_slice(head)?,
            pages: pages.collect::<Result<_, DecodeError>>()?,
        })
    }

    /// The workflow version of each frame, the root first.
    pub fn version_ids(&self) -> Vec<String> {
        self.head.frames.iter().map(|frame| frame.version.to_string()).collect()
    }

    /// Takes one program for each of [`version_ids`](Self::version_ids), in that order.
    pub fn restore(self, programs: Vec<Program>) -> Result<RunState, DecodeError> {
        let Self { head, mut pages } = self;
        let mut stored_pages: Vec<_> = pages.keys().copied().collect();
        stored_pages.sort_unstable();
        let pins = restore_apart(head.pins, &mut pages)?;
        let outside = restore_apart(head.outside, &mut pages)?;
        let lineage = restore_apart(head.lineage, &mut pages)?;
        let signals = match head.paged_signals {
            None => Paged::new(head.signals.into_owned(), None),
            page => restore_apart(page, &mut pages)?,
        };
        let mut programs = programs.into_iter();
        let mut frames =
            head.frames.into_iter().map(|frame| frame.restore(programs.next(), &mut pages));
        let mut state = RunState {
            root: frames.next().ok_or(DecodeError::Incomplete)??,
            children: frames.collect::<Result<_, _>>()?,
            status: head.status,
            signals,
            outside,
            stored_pages,
            last_page: head.last_page,
            annex: head.annex.map(unquoted).transpose()?,
            pins,
            lineage,
            fan_outs_in_a_row: head.fan_outs_in_a_row.map_or(0, Into::into),
            is_pinned: false,
        };
        if state.open_hold().is_some_and(|hold| hold.is_gate()) {
            let gate = Arc::clone(&state.node().id);
            state.frame_mut().bind_by_definition(&gate);
        }
        Ok(state)
    }
}

/// The release 116eb4e stored the annex's JSON as a string.
fn unquoted(annex: Arc<RawValue>) -> Result<Arc<RawValue>, DecodeError> {
    if !annex.get().starts_with('"') {
        return Ok(annex);
    }
    Ok(RawValue::from_string(serde_json::from_str(annex.get())?)?.into())
}

fn restore_apart<T: Clone + Default + DeserializeOwned>(
    page: Option<i64>,
    pages: &mut HashMap<i64, Vec<Variable<'_>>>,
) -> Result<Paged<T>, DecodeError> {
    let Some(id) = page else { return Ok(Paged::default()) };
    let only =
        pages.remove(&id).and_then(|mut page| page.pop()).ok_or(DecodeError::MissingPage(id))?;
    Ok(Paged::new(T::deserialize(only.value.node())?, page))
}

impl<'a> FrameRecord<'a> {
    fn restore(
        self,
        program: Option<Program>,
        pages: &mut HashMap<i64, Vec<Variable<'a>>>,
    ) -> Result<Frame, DecodeError> {
        let program = program.filter(|program| *program.version_id == *self.version);
        let program =
            program.ok_or_else(|| DecodeError::WrongProgram(self.version.into_owned()))?;
        let node = program.workflow.graph.find(&self.node).cloned();
        let node = node.ok_or_else(|| DecodeError::UnknownNode(self.node.into_owned()))?;

        let mut current = BTreeMap::new();
        for id in self.pages {
            let page = pages.remove(&id).ok_or(DecodeError::MissingPage(id))?;
            current.extend(page.into_iter().map(|variable| (variable.at, (variable, Some(id)))));
        }
        current.extend(self.variables.into_iter().map(|variable| (variable.at, (variable, None))));
        if !current.keys().copied().eq(0..current.len()) {
            return Err(DecodeError::Incomplete);
        }

        let (passed, readings) = (self.passed.clone(), restore_apart(self.readings, pages)?);
        let mut frame = Frame {
            node,
            passed,
            readings,
            was_refused: self.was_refused,
            ..Frame::new(program, self.execution_id)
        };
        for (variable, page) in current.into_values() {
            let (name, slot) = variable.into_slot(page);
            frame.context.put(name, slot);
        }
        self.passed.iter().for_each(|gate| frame.bind_by_definition(gate));
        Ok(frame)
    }
}
