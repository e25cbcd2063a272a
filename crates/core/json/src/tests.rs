use proptest::{prelude::*, test_runner::RngSeed};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Bounds, Json, Node, ReadError};

fn parse(text: &str) -> Json {
    serde_json::from_str(text).unwrap()
}

/// Text, since a tree cannot repeat a key. Lengths lie on both sides of the index's stride.
fn any_text() -> impl Strategy<Value = String> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<u64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        any::<i8>().prop_map(|whole| Value::from(f64::from(whole))),
        any::<String>().prop_map(Value::from),
        "x{120,135}".prop_map(Value::from),
    ];
    leaf.prop_map(|leaf| leaf.to_string()).prop_recursive(3, 200, 20, |inner| {
        let field = ("[a-cé,\"\\x00]{0,3}", inner.clone());
        let field = field.prop_map(|(key, value)| format!("{}:{value}", json!(key)));
        prop_oneof![
            prop::collection::vec(inner, 0..50).prop_map(|items| format!("[{}]", items.join(","))),
            prop::collection::vec(field, 0..50).prop_map(|all| format!("{{{}}}", all.join(","))),
        ]
    })
}

fn assert_reads_like(node: Node<'_>, tree: &Value) {
    match (node, tree) {
        (Node::Array(items), Value::Array(expected)) => {
            assert_eq!((items.len(), items.is_empty()), (expected.len(), expected.is_empty()));
            for (position, item) in expected.iter().enumerate() {
                assert_reads_like(items.get(position).unwrap(), item);
            }
            assert_eq!([items.get(expected.len()), items.get(usize::MAX)], [None, None]);
        }
        (Node::Object(fields), Value::Object(expected)) => {
            assert_eq!((fields.len(), fields.is_empty()), (expected.len(), expected.is_empty()));
            for (key, value) in expected {
                assert_reads_like(fields.get(key).unwrap(), value);
                assert_eq!(fields.get(&format!("{key}?")), None);
            }
            let mut keys: Vec<_> = expected.keys().map(String::as_str).collect();
            keys.sort_unstable();
            assert_eq!(fields.sorted().map(|(key, _)| key).collect::<Vec<_>>(), keys);
        }
        _ => assert_eq!(node.to_value(), *tree),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_text_reads_and_prints_as_its_tree_does(text in any_text()) {
        let (json, tree) = (parse(&text), serde_json::from_str::<Value>(&text).unwrap());
        assert_reads_like(json.node(), &tree);
        prop_assert_eq!(json.to_string(), tree.to_string());
        prop_assert_eq!(format!("{json:#}"), format!("{tree:#}"));
        prop_assert_eq!(&Value::deserialize(json.node()).unwrap(), &tree);
        prop_assert_eq!(&Json::from(tree), &json);
        let shortest = crate::to_bytes(&json, 1 << 16);
        prop_assert_eq!(&serde_json::from_slice::<Json>(&shortest).unwrap(), &json);
        for (key, value) in json.node().fields() {
            prop_assert_eq!(json.field(key), Some(value.into()));
        }
    }
}

#[test]
fn no_shape_takes_three_times_its_text() {
    let nested = format!("{}{:?}{}", "[".repeat(60), "x".repeat(130), "]".repeat(60));
    for item in ["0", "1.5", r#""""#, "[]", "{}", r#"{"":0}"#, &nested] {
        let text = format!("[{}]", vec![item; 1_000].join(","));
        assert!(parse(&text).footprint() < 3 * text.len(), "{item}");
    }
}

#[test]
fn a_long_text_is_written_no_longer_than_it_was_sent() {
    let text = format!("[{}]", ["1e15,1e2,0.5,12.25,1e-5,-0.0,7"; 2_000].join(","));
    assert_eq!(parse(&text).to_bytes(), text.as_bytes());
    assert_eq!(parse("[100.0]").to_bytes(), b"[100.0]");
}

#[test]
fn a_small_field_does_not_keep_its_object() {
    let answer = Json::from(json!({"log": "x".repeat(1_000), "passed": true}));
    assert_eq!(answer.field("passed").unwrap().footprint(), 1);
    assert_eq!(answer.field("log").unwrap().footprint(), answer.footprint());
}

#[test]
fn reading_stops_at_a_bound() {
    let read = |text, depth, values| {
        let source = &mut serde_json::Deserializer::from_str(text);
        Json::read(source, 0, Bounds { depth, values })
    };
    assert!(read(r#"[{"a": 1}, [2]]"#, 2, 5).is_ok());
    assert!(matches!(read(r#"[{"a": 1}, [2]]"#, 1, 5), Err(ReadError::TooDeep)));
    assert!(matches!(read(r#"[{"a": 1}, [2]]"#, 2, 4), Err(ReadError::TooManyValues)));
    assert!(matches!(read("[1,", 2, 5), Err(ReadError::Malformed(_))));
}

#[test]
fn a_type_is_read_from_a_node() {
    #[derive(Debug, PartialEq, Deserialize)]
    enum Wait {
        Forever,
        Seconds(u8),
    }
    let waits = parse(r#"["Forever", {"Seconds": 3}, null]"#);
    let expected = vec![Some(Wait::Forever), Some(Wait::Seconds(3)), None];
    assert_eq!(Vec::deserialize(waits.node()).ok(), Some(expected));
    for wrong in ["3", r#""Never""#, r#"{"Seconds": 3, "Forever": null}"#] {
        assert!(Wait::deserialize(parse(wrong).node()).is_err(), "{wrong}");
    }
}
