use serde_json::{Value, json};

use crate::support::{Run, With, ask, assert_mentions, flow, note, say};

fn write(id: &str, key: &str, source: &str) -> Value {
    json!({"id": id, "type": "write-note", "key": key, "source": source})
}

fn batch() -> Value {
    json!({
        "id": "save",
        "type": "write-note",
        "batchMode": true,
        "source": "items",
        "tags": ["node"],
    })
}

fn read(filter: Value) -> Value {
    json!({"id": "read", "type": "read-note", "outputVariable": "found", "filter": filter})
}

fn found_keys(run: &Run) -> Vec<Value> {
    run.variables()["read"]["found"]
        .as_array()
        .unwrap()
        .iter()
        .map(|note| note["key"].clone())
        .collect()
}

fn saved(run: &Run) -> Vec<(&str, &str, u32)> {
    run.last.saved_notes.iter().map(|note| (&*note.key, &*note.value, note.version)).collect()
}

#[test]
fn a_lone_tag_is_saved_as_json_and_other_text_is_rendered() {
    let nodes = [
        write("a", "k-{{s}}", " {{o}}\n"),
        write("b", "k-{{s}}", "is {{o}}"),
        write("c", "s", "{{s}}"),
    ];
    let run = flow(nodes).initial(json!({"o": {"z": "\"", "1": [2.0]}, "s": "x"})).start();
    assert_eq!(
        saved(&run),
        [("k-x", r#"{"z":"\"","1":[2]}"#, 1), ("k-x", r#"is {"1":[2],"z":"""}"#, 2), ("s", "x", 1)]
    );
    assert_eq!(
        run.variables()["b"],
        json!({"writeNoteResults": [{"key": "k-x", "version": 2, "created": false}]})
    );
}

#[test]
fn a_step_sees_the_notes_that_it_has_written() {
    let nodes = [
        write("a", "old", "retagged"),
        write("b", "new", "fresh").with(json!({"tags": ["t"]})),
        read(json!({"tag": "t"})),
        say("show", "{{note:old}}"),
    ];
    let run =
        Run::start(flow(nodes).sandbox().with_note(note("kept", "", &["t"])).with_note(note(
            "old",
            "stale",
            &["t"],
        )));
    assert_eq!(found_keys(&run), ["new", "kept"]);
    assert_eq!(run.directive(), "retagged");
    assert_eq!((run.last.saved_notes[0].version, run.last.saved_notes[0].created_at), (2, 1));
}

#[test]
fn a_key_search_is_a_literal_substring_in_any_case() {
    let search = |filter| {
        found_keys(&flow([write("a", "A_b", ""), write("b", "axb", ""), read(filter)]).start())
    };
    assert_eq!(search(json!({"keyPattern": "a_B"})), ["A_b"]);
    assert_eq!(search(json!({"keyPattern": "a_b", "keySearch": "x"})), ["axb"]);
    assert_eq!(search(json!({"keySearch": "%"})), [""; 0]);
}

#[test]
fn a_search_returns_the_fifty_newest() {
    let sandbox = (0..60).fold(flow([read(json!({}))]).sandbox(), |sandbox, n| {
        sandbox.with_note(note(&format!("n{n}"), "", &[]))
    });
    let keys = found_keys(&Run::start(sandbox));
    assert_eq!((keys.len(), &keys[0]), (50, &json!("n59")));
}

#[test]
fn single_mode_unwraps_one_hit_and_never_parses_it() {
    let flow = flow([read(json!({})).with(json!({"singleMode": true}))]);
    let run = Run::start(flow.sandbox().with_note(note("k", "[1]", &["t"])));
    let expected = json!({
        "key": "k",
        "value": "[1]",
        "tags": ["t"],
        "version": 1,
        "createdAt": 1,
        "updatedAt": 2,
    });
    assert_eq!(run.variables()["read"]["found"], expected);
    assert_eq!(flow.start().variables()["read"]["found"], json!([]));
}

#[test]
fn a_batch_skips_incomplete_items_and_evaluates_none() {
    let mut run = flow([ask("ask", json!({"items": {}})), batch()]).start();
    run.answer(json!({"items": [
        {"key": "a", "value": "{{userId}}"}, {"key": "no-value"}, 7,
        {"key": "a", "value": {"n": 1}, "tags": ["{{userId}}"]},
    ]}));
    assert_eq!(saved(&run), [("a", "{{userId}}", 1), ("a", r#"{"n":1}"#, 2)]);
    assert_eq!(
        [&*run.last.saved_notes[0].tags[0], &run.last.saved_notes[1].tags[0]],
        ["node", "{{userId}}"]
    );
}

#[test]
fn a_batch_with_one_bad_note_saves_none() {
    let large = |n| json!({"key": format!("k{n}"), "value": "x".repeat(100 << 10)});
    for (items, reason) in [
        (json!("text"), "needs an array"),
        (json!([{"key": "a", "value": 1}, {"key": "a b", "value": 1}]), "a key has"),
        (json!([{"key": "a", "value": "x".repeat(102_401)}]), "limit is 102400"),
        (json!([{"key": "a", "value": 1, "tags": vec!["t"; 11]}]), "10 tags"),
        ((0..11).map(large).collect(), "Delete some notes"),
    ] {
        let run = flow([
            batch().on_error("sorry"),
            say("fine", ""),
            say("sorry", "{{save.writeNoteError}}"),
        ])
        .initial(json!({"items": items}))
        .start();
        assert_mentions(run.directive(), reason);
        assert_eq!(saved(&run), []);
    }
}

#[test]
fn an_upsert_overwrites_its_first_hit_or_creates_a_note() {
    let upsert = json!({
        "id": "put",
        "type": "upsert-note",
        "keyTemplate": "fresh",
        "value": "v",
        "search": {"tag": "t"},
        "outputVariable": "out",
    });
    let flow = flow([upsert]);
    let created = json!({"key": "fresh", "version": 1, "created": true});
    assert_eq!(
        flow.start().variables()["put"],
        json!({"upsertNoteResult": created, "out": created})
    );

    let run = Run::start(flow.sandbox().with_note(note("older", "", &["t"])).with_note(note(
        "newer",
        "",
        &["t"],
    )));
    assert_eq!(
        run.variables()["put"]["out"],
        json!({"key": "newer", "version": 2, "created": false})
    );
}
