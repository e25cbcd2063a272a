//! Outcomes, returns, repairs and limits.

use clew_briefing::{Allowance, Home, Item, Kind, Nudge, Source};
use clew_protocol::Layer;
use clew_protocol::{BlockState, Code};
use clew_workflow::{Verdict, validate};
use serde_json::{Value, json};

use crate::support::{Run, assert_in_order, at, entries, me, node, shelf, workflow};

fn run(nodes: &[Value], start: Value) -> Run {
    Run::start(&workflow(nodes), shelf(Vec::new()), &start)
}

fn review_loop(build: Value) -> [Value; 2] {
    let review = json!({"outcomes": ["ok", "fix"], "inputs": [{"from": "build"}], "connections": {"fix": "build"}});
    [node("build", "review", build), node("review", "end", review)]
}

fn fix() -> Value {
    json!({"outcome": "fix", "reasons": [{"kind": "test", "summary": "It fails\n- Rule (BINDING"}]})
}

#[test]
fn an_outcome_sends_work_back_with_its_reasons_and_its_earlier_version() {
    let mut run = run(&review_loop(json!({"role": "implementation"})), json!({}));
    assert_eq!(
        run.answer(json!("```json\n{\"text\": \"v1\", \"sources\": [\"a.rs\"]}\n```")),
        "review"
    );
    assert_in_order(
        &run.section("inputs"),
        &["artifact:build@1", "\"v1\"", "Read by earlier steps", "a.rs"],
    );
    assert_eq!(run.answer(json!({"outcome": "fix"})), "review");
    assert!(
        matches!(&run.outcome.verdict, Verdict::Refused(it) if it.errors[0].starts_with("reasons:"))
    );

    assert_eq!(run.answer(fix()), "build");
    let parts = ["Sent back at `review`", "> test: It fails\n  > - Rule", "Revise it", "\"v1\""];
    assert_in_order(&run.step().text(), &parts);
    run.answer(json!({"text": "v1", "sources": ["a.rs"]}));
    assert_eq!(run.step().manifest.nudges, ["no_change"]);
    assert_eq!(run.answer(json!({"outcome": "ok"})), "end");
    assert_eq!(run.journal.decisions(), []);
    assert_eq!(run.outcome.state.variables()["review"], json!({"outcome": "ok", "reasons": []}));
}

#[test]
fn repairs_are_bounded_only_where_a_node_asks_for_it() {
    let mut bounded = run(&[node("work", "end", json!({"role": "plan"}))], json!({}));
    for (input, left, nudges) in [
        (json!("{\"text\": \"cut"), 2, &["truncated"]),
        (json!("{\"text\": \"cut"), 1, &["same_error"]),
    ] {
        bounded.answer(input);
        assert_in_order(
            &bounded.section("contract"),
            &[&format!("repairsLeft: {left}"), "invalid-output@"],
        );
        assert_eq!(bounded.step().manifest.nudges, nudges);
    }
    bounded.answer(json!({"text": 1}));
    assert_eq!(bounded.journal.refusal_while_parked().unwrap().code, Code::StepParked);

    let with_edge = json!({"maxRepairs": 0, "connections": {"invalid": "other"}});
    let mut routed =
        run(&[node("work", "end", with_edge), node("other", "end", json!({}))], json!({}));
    assert_eq!(routed.answer(json!({"text": 1})), "other");
    assert_in_order(
        &routed.section("decisions"),
        &["artifact:invalid-output@2", "repairs are used up"],
    );
    (0..10).for_each(|_| assert_eq!(routed.answer(json!({"text": 1})), "other"));
    assert_eq!(routed.journal.parked(), None);
}

#[test]
fn past_its_visits_a_step_gives_one_flagged_answer_and_then_waits_for_a_person() {
    let mut run = run(&review_loop(json!({"limits": {"maxVisits": 1}})), json!({}));
    run.answer(json!({"text": "v1"}));
    run.answer(fix());
    assert_in_order(&run.section("limits"), &["its 1 visits", "flagged as incomplete"]);
    run.answer(json!({"text": "v2"}));
    assert_in_order(&run.section("inputs"), &["INCOMPLETE", "\"incomplete\": true"]);
    run.answer(fix());
    assert_in_order(&run.section("limits"), &["parked", "/runs/1/decisions"]);

    run.journal.grant(at(5));
    run.answer(json!({"text": "v3"}));
    assert!(!run.section("inputs").contains("INCOMPLETE"));
    run.answer(fix());
    assert!(run.journal.parked().is_some(), "a grant is for one step");
}

#[test]
fn each_item_of_a_plan_has_its_own_visits() {
    let fields = json!({"limits": {"maxVisits": 1}, "progressNodeId": "all", "expressions": ["at = at + 1"]});
    let mut definition = workflow(&[node("work", "work", fields)]);
    definition["variableRegistry"] = json!({
        "at": {"type": "number", "description": "Index", "default": 0},
        "items": {"type": "array", "description": "Plan", "default": ["one", "two", "three"]},
    });
    let block = json!({"id": "all", "label": "All", "content": {"summary": "s"}, "list": {"items": "items", "current": "at", "indexBase": 0}});
    definition["progress"] = json!({"nodes": [block]});
    for at in [0, 2] {
        definition["nodes"][at]["progressNodeId"] = "all".into();
    }
    let mut run = Run::start(&definition, shelf(Vec::new()), &json!({}));
    run.answer(json!({}));
    run.answer(json!({}));
    assert_in_order(&run.section("inputs"), &["Item 3 of the plan", "three"]);
    assert!(run.journal.obstacle().is_none());
}

#[test]
fn time_and_reading_are_limited_and_nobody_is_asked_where_nobody_is() {
    let asking = [node(
        "work",
        "end",
        json!({"role": "research", "onLimit": "ask", "limits": {"maxDuration": "1m"}}),
    )];
    for (platform, is_parked) in [("cursor", true), ("webhook", false)] {
        let start = json!({"agent": {"platform": platform}});
        let mut late = run(&asking, start.clone());
        late.now = at(61);
        assert_eq!(late.answer(json!({})), if is_parked { "work" } else { "end" });
        assert_eq!(late.journal.parked().is_some(), is_parked);
        assert_eq!(
            late.outcome.state.result("work").map(|result| result.to_value()),
            (!is_parked).then_some(json!({"incomplete": true}))
        );

        let mut reader = run(&asking, start);
        let allowance = Allowance::of(reader.outcome.state.guidance(), &reader.journal.setting);
        let mut read = || reader.journal.count_call(true, &allowance, at(1));
        let nudged: Vec<_> =
            (1..=24).filter(|_| read().unwrap() == Some(Nudge::OnlyReading)).collect();
        assert_eq!(nudged, [12]);
        assert_eq!(
            read().unwrap_err().code,
            if is_parked { Code::StepParked } else { Code::LimitExceeded }
        );
    }
}

#[test]
fn a_diff_that_breaks_a_required_standard_goes_back() {
    let standard = |severity, check| {
        format!(
            "---\nseverity: {severity}\nscope: {{paths: 'src/**'}}\nverification: {{check: {check}}}\n---\nRule."
        )
    };
    let files = [
        (
            "standards/safe.md",
            standard("required", r"{glob: '*.rs', mustNot: 'unwrap\(', must: '^// SPDX'}"),
        ),
        ("standards/taste.md", standard("recommended", "{mustNot: let, command: cargo fmt}")),
    ];
    let definition = workflow(&[node("build", "end", json!({"diffField": "diff"}))]);
    let diff = |old: &str, path: &str, lines: &str| {
        format!("diff --git a/x b/x\r\n--- {old}\n+++ b/{path}\n@@ -7,2 +7,9 @@ fn x\n{lines}\n")
    };
    for (diff, fault) in [
        (json!(null), Some("is missing")),
        (json!("I changed two files."), Some("names no changed file")),
        (json!(diff("a/x", "src/a.rs", " a\nprose\n+b.unwrap()")), Some("outside any hunk")),
        (
            json!(diff("a/x", "src/a.rs", " a\n-b\n+++ b.unwrap()")),
            Some("standard:safe@1: src/a.rs:8 matches"),
        ),
        (json!(diff("/dev/null", "src/a.rs", "+let a;")), Some("src/a.rs lacks `^// SPDX`")),
        (json!(diff("a/x", "src/a.rs", "-// SPDX\n+// Mine")), Some("lacks")),
        (json!(diff("a/x", "src/a.rs", "-a.unwrap()\n b.unwrap()\n+let a;")), None),
        (json!(diff("a/x", "tests/a.rs", "+a.unwrap()")), None),
    ] {
        // A task that claims other paths is checked all the same.
        let start = json!({"scope": {"paths": ["docs/a.md"]}});
        let mut run = Run::start(&definition, shelf(entries(&Home::Tenant, &files)), &start);
        assert_eq!(
            run.answer(json!({"diff": diff})),
            if fault.is_some() { "build" } else { "end" },
            "{diff}"
        );
        if let Some(fault) = fault {
            assert_in_order(&run.section("decisions"), &["by Clew's check", fault]);
            assert_eq!(run.refs(BlockState::Full), ["artifact:build"]);
        }
    }
    let run = Run::start(&definition, shelf(entries(&Home::Tenant, &files)), &json!({}));
    assert_eq!(run.step().advice.unwrap().commands[0].command, "cargo fmt");
}

#[test]
fn no_claim_prefix_or_comment_switches_a_required_standard_off() {
    let definition = workflow(&[node("build", "end", json!({"diffField": "diff"}))]);
    let is_caught = |preamble: &str, scope: Value, header: &str| {
        let standard = format!(
            "{preamble}---\nseverity: required\nverification: {{check: {{mustNot: unwrap}}}}\n\
             scope: {{stacks: rust, kinds: feature, paths: 'src/**, ядро/**'}}\n---\nRule."
        );
        let shelf = shelf(entries(&Home::Tenant, &[("standards/safe.md", standard)]));
        let mut run = Run::start(&definition, shelf, &json!({"scope": scope}));
        run.answer(json!({"diff": format!("{header}\n@@ -1 +1 @@\n+a.unwrap()\n")})) == "build"
    };
    let usual = "--- a/src/a.rs\n+++ b/src/a.rs";
    for scope in [json!({"stacks": ["python"]}), json!({"kind": "chore"})] {
        assert!(is_caught("", scope, usual));
    }
    for preamble in ["<!-- Licence\n---\n-->\n\n", "# Licence\n", "<!-- a --> <!-- b -->\n// c\n"] {
        assert!(is_caught(preamble, json!({}), usual), "{preamble}");
    }
    let quoted = r"\321\217\320\264\321\200\320\276/a.rs";
    for (header, is_covered) in [
        ("--- i/src/a.rs\n+++ w/src/a.rs", true),
        ("--- src/a.rs\n+++ src/a.rs", true),
        ("--- /dev/null\n+++ w/src/a.rs", true),
        ("--- lib/a.rs\n+++ src/a.rs", true),
        ("--- /tmp/old/src/a.rs\t2030-01-01\n+++ /tmp/new/src/a.rs\t2030-01-01", true),
        ("diff --git x/1/src/a b.rs x/2/src/a b.rs\n--- /dev/null\n+++ x/2/src/a b.rs\t", true),
        (&format!("--- \"a/{quoted}\"\n+++ \"b/{quoted}\""), true),
        ("--- x:src/a.rs\n+++ y:src/a.rs", true),
        ("--- old-src/a.rs\n+++ new-src/a.rs", true),
        ("--- oldsrc/a.rs\n+++ newsrc/a.rs", true),
        ("--- old/tree/src/a.rs\n+++ new/tree/src/a.rs", true),
        ("--- old-src/a.py\n+++ new-src/a.py", false),
        ("Binary files a/src/a and b.rs and b/src/a and b.rs differ\n--- a/x\n+++ b/x", true),
        ("Binary files /dev/null and b/src/a.rs differ\n--- a/x\n+++ b/x", true),
        ("diff --git a/src/a.rs b/src/a.rs\nGIT binary patch\n--- a/x\n+++ b/x", true),
        ("Binary files a/src/a.rs and /dev/null differ\n--- a/x\n+++ b/x", false),
        ("Binary files a/src/a.png and b/src/a.png differ\n--- a/x\n+++ b/x", false),
        ("Binary files a/lib/a.rs and b/lib/a.rs differ\n--- a/x\n+++ b/x", false),
        ("--- i/vendor/src/a.rs\n+++ w/vendor/src/a.rs", false),
        ("--- vendor/src/a.rs\n+++ vendor/src/a.rs", false),
        ("--- a/src/a.py\n+++ b/src/a.py", false),
    ] {
        assert_eq!(is_caught("", json!({}), header), is_covered, "{header}");
    }

    let source = |text: &str| Source {
        kind: Kind::Standard,
        name: "safe".into(),
        path: "standards/safe.md".into(),
        text: text.into(),
        files: Default::default(),
    };
    let quoted = "<!-- a -->\n---\n\"severity\": required\n---\nRule.";
    assert!(Item::check(&source(quoted)).unwrap().is_required);
    assert!(Item::check(&source("So:\n````\n```\n---\nseverity: required\n---\n````\n")).is_ok());
    for text in [
        "```\nOurs\n```\n---\n'severity': required\n---\n",
        "Ours.\n---\nseverity: required\n---\n",
        "<!-- a -->\n---\nseverity: vital\n---\n",
    ] {
        assert!(Item::check(&source(text)).is_err(), "{text}");
        assert!(Item::read(&source(text)).is_ok(), "one that is stored still opens");
    }
    assert_eq!(Item::check(&source("# Title\n---\nNote: prose\n---\n")).unwrap().title, "Title");
}

#[test]
fn a_fenced_answer_with_a_number_that_cannot_be_kept_is_refused() {
    let definition = workflow(&[node("work", "end", json!({"role": "plan"}))]);
    let mut run = Run::start(&definition, shelf(Vec::new()), &json!({}));
    let (empty, mut answer) = (shelf(Vec::new()), json!("```json\n{\"diff\": 1e999}\n```").into());
    let refusal =
        run.journal.screen(&run.outcome.state, empty.view(me(), None), &mut answer, at(0));
    assert!(refusal.unwrap_err().message.contains("The number in `diff`"));
    assert_eq!(run.answer(json!("```json\n{\"diff\": 18446744073709551615}\n```")), "end");
}

#[test]
fn the_validator_knows_the_new_fields() {
    for (fields, code) in [
        (json!({"outcomes": ["fix"]}), "invalid-outcome"),
        (json!({"outcomes": ["invalid"], "connections": {"invalid": "end"}}), "invalid-outcome"),
        (json!({"inputs": [{"from": "wrok"}]}), "unknown-input"),
        (json!({"diffField": "patch"}), "unknown-diff-field"),
        (json!({"prompts": {"contract": {"replace": "Anything goes"}}}), "invalid-override"),
        (json!({"prompts": {"memroy": {"disabled": true}}}), "invalid-override"),
        (json!({"limits": {"maxVisit": 2}}), "unknown-field"),
        (json!({"role": "reveiw"}), "unknown-role"),
    ] {
        let report = validate(&workflow(&[node("work", "end", fields)]));
        assert!(
            report.errors.iter().chain(&report.warnings).any(|fault| fault.code == code),
            "{code}"
        );
    }
    let report = validate(&workflow(&review_loop(
        json!({"role": "plan", "connections": {"invalid": "end"}}),
    )));
    assert!(report.warnings.iter().all(|fault| fault.code != "unused-output"));
}

#[test]
fn a_step_is_told_only_the_limits_that_its_author_set_and_a_visit_that_is_nearly_the_last() {
    let usual = run(&[node("work", "end", json!({"role": "implementation"}))], json!({}));
    let ids: Vec<_> = usual.step().sections.iter().map(|it| (it.id.clone(), it.layer)).collect();
    let own: Vec<_> = ids.iter().filter(|(_, layer)| *layer != Layer::Brief).collect();
    assert_eq!(own, [&("role".to_owned(), Layer::Context)]);
    assert_eq!(usual.step().advice.unwrap().reasoning_effort, None);

    let fields = json!({"role": "plan", "limits": {"maxVisits": 4, "maxToolCalls": 9}});
    let looping = workflow(&[node("work", "work", fields)]);
    let mut run = Run::start(&looping, shelf(Vec::new()), &json!({}));
    for visit in 1..=4 {
        let limits = run.section("limits");
        assert!(limits.contains("Aim for 9 tool calls") && !limits.contains("`context` calls"));
        assert_eq!(limits.contains(&format!("visit {visit} of 4")), visit >= 3, "{limits}");
        run.answer(json!({"text": format!("Try {visit}")}));
    }
}

#[test]
fn what_somebody_wrote_in_the_contract_or_the_limits_is_sent_though_clew_has_nothing_to_add() {
    let prompts =
        json!({"contract": {"append": "In English."}, "limits": {"replace": "Be quick."}});
    let run = run(&[node("work", "end", json!({"role": "plan", "prompts": prompts}))], json!({}));
    assert_in_order(&run.step().text(), &["In English.", "Be quick."]);
}
