//! Only what the workflow's author wrote is ever rendered.

use clew_workflow::Launch;
use serde_json::json;

use crate::support::{Run, ask, ask_with, compute, flow, render, say};

#[test]
fn a_global_is_a_fragment_by_its_default_or_by_its_name() {
    let data = json!({"x": 1, "review_PROMPT": "{{x}}", "guide": "{{x}}", "misguide": "{{x}}"});
    assert_eq!(
        render("{{review_PROMPT}} {{guide}} {{misguide}} {{start.guide}}", data),
        "1 1 {{x}} {{x}}"
    );

    let run =
        flow([say("show", "{{dir}}/log")]).text("dir", "out/{{name}}").text("name", "a").start();
    assert_eq!(run.directive(), "out/a/log");
}

#[test]
fn fragments_expand_inside_fragments_and_in_messages() {
    let notify = json!({"id": "tell", "type": "user-notification", "message": "{{outer}}"});
    let flow =
        flow([notify]).text("outer", "<{{inner}}>").text("inner", "{{#eq userId 'user'}}hi{{/eq}}");
    assert_eq!(flow.start().last.notifications[0].text, "<hi>");
}

#[test]
fn fragments_nest_ten_deep() {
    let run = flow([say("show", "{{again}}")]).text("again", ".{{again}}").start();
    assert_eq!(run.directive(), format!("{}{{{{again}}}}", ".".repeat(11)));
}

#[test]
fn an_expression_literal_renders_at_each_use_but_its_copy_does_not() {
    let set = compute("set", &["a_prompt = 'n is {{n}}'", "b_prompt = a_prompt"]);
    let flow =
        flow([set, ask("ask", json!({"n": {}})), say("show", "{{a_prompt}} / {{b_prompt}}")]);
    assert_eq!(flow.start().answer(json!({"n": 5})).directive(), "n is 5 / n is {{n}}");
}

#[test]
fn an_answer_in_a_fragment_is_inert_unless_it_equals_the_default() {
    let ask = ask_with("ask", json!({"globalInputs": ["task_prompt"]}));
    let flow = flow([ask, say("wait", ""), say("show", "{{task_prompt}}")])
        .text("task_prompt", "({{secret}})")
        .text("secret", "s3");
    let shown = |answer| {
        flow.start().answer(json!({"task_prompt": answer})).answer(json!({})).directive().to_owned()
    };
    assert_eq!(shown("{{secret}}"), "{{secret}}");
    assert_eq!(shown("({{secret}})"), "(s3)");
}

#[test]
fn items_of_an_answer_are_inert() {
    let show = say("show", "{{#each items}}{{this}}{{#if this.guide}}{{guide}}{{/if}};{{/each}}");
    let flow = flow([ask("ask", json!({"items": {}})), show])
        .initial(json!({"secret": "s3", "guide": "{{secret}}"}));
    let mut run = flow.start();
    run.answer(json!({"items": ["{{secret}}", {"guide": "{{userId}}"}]}));
    assert_eq!(run.directive(), r#"{{secret}};{"guide":"{{userId}}"}{{userId}};"#);
}

#[test]
fn braces_that_meet_across_two_values_make_no_tag() {
    let flow = flow([ask("ask", json!({"a": {}, "b": {}})), say("show", "{{a}}{{b}}")]);
    assert_eq!(flow.start().answer(json!({"a": "{{user", "b": "Id}}"})).directive(), "{{userId}}");
}

#[test]
fn the_task_and_the_parameters_are_inert() {
    let flow = flow([say("show", "{{task}} {{style_guide}}")])
        .global("style_guide", json!({"type": "string", "parameter": true}));
    let parameters = json!({"style_guide": "{{userId}}"}).as_object().cloned().unwrap();
    let run = Run::launch(
        flow.sandbox(),
        Launch { task: Some("{{userId}}".into()), parameters, ..Launch::default() },
    );
    assert_eq!(run.directive(), "{{userId}} {{userId}}");
}
