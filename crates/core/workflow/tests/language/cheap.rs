//! Work that was taken to be cheap is given up as soon as it is not.

use clew_workflow::{Launch, Progress, Turn, limits::if_cheap};
use serde_json::json;

use crate::support::{flow, say};
use crate::turns::{environment, program};

#[test]
fn nested_blocks_and_long_checks_are_given_up_and_finish_elsewhere() {
    let mut take = say("take", "Send");
    let item = json!({"enum": (0..100).collect::<Vec<_>>()});
    let properties = json!({"plain": {}, "checked": {"type": "array", "items": item}});
    take["inputSchema"] = json!({"type": "object", "properties": properties});
    let nested = say("show", "{{#each take.plain}}{{#each take.plain}}{{/each}}{{/each}}");
    let start = Turn::start(program(&flow([take, nested])), Launch::default(), environment());
    let Ok(Progress::Done(first)) = start.advance(10) else { panic!("not done") };

    for (field, items, is_cheap) in
        [("plain", 5, true), ("plain", 100, false), ("checked", 100, false)]
    {
        let answer = || {
            let turn =
                Turn::answer(first.state.clone(), json!({field: vec![1; items]}), environment());
            matches!(turn.advance(10), Ok(Progress::Done(outcome)) if outcome.state.node_id() == "show")
        };
        assert_eq!(if_cheap(1_000, answer), is_cheap.then_some(true), "{items} of {field}");
        assert!(answer());
    }
}
