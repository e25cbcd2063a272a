//! What every serving process needs: settings, telemetry, caches, fairness between tenants, its
//! listener, probes and shutdown.

mod cache;
mod fairness;
mod serve;
mod settings;
mod telemetry;
mod tries;

pub use cache::{Cache, Expiry};
pub use fairness::{
    memory::{Bulk, MAX_JSON_VALUES, count_arrival, room_for_request, room_for_stored},
    offload::{has_backlog, is_large, offload, offload_if_large},
    room::{Place, Room},
    shares::{Share, Shares},
};
pub use serve::{
    health::Database,
    listener::Peer,
    process::{Process, announce},
    program::{Args, Program},
    shutdown::Shutdown,
};
pub use settings::{
    Settings, settings_reference,
    sources::{Sensitive, SettingError},
    values::{Endpoint, PublicUrl, is_loopback},
};
pub use telemetry::{
    export::TraceExport,
    log::{LogFilter, LogFormat},
    metrics::{AttemptOutcome, Counted, METRICS, Metrics},
    requests::observe,
    span::{Span, TRACEPARENT},
};
pub use tries::Tries;
