//! What holds for any knowledge, inputs, decisions and budget.

use clew_briefing::{Home, Reference, page};
use clew_protocol::{BlockState, Decider, DecisionEntry, DecisionKind, Layer};
use proptest::{collection::vec, prelude::*};
use serde_json::json;

use crate::support::{Run, TASK, at, entries, node, seeded, shelf, workflow};

#[derive(Clone, Debug)]
struct Case {
    budget: usize,
    /// Each item's kind, and its text.
    items: Vec<(u8, String)>,
    result: String,
    decisions: Vec<String>,
}

/// Characters of one to four bytes, and the backticks that a fence has to outdo.
fn text(most: usize) -> impl Strategy<Value = String> {
    ("[aя語🧶` ]{1,7}", 0..most).prop_map(|(unit, times)| format!("x{}x", unit.repeat(times)))
}

fn case() -> impl Strategy<Value = Case> {
    let items =
        prop_oneof![4 => vec((0..4_u8, text(400)), 0..12), 1 => vec((0..4_u8, text(20)), 60..160)];
    (prop_oneof![1_000..8_000_usize, 8_000..30_000_usize], items, text(1_500), vec(text(250), 0..3))
        .prop_map(|(budget, items, result, decisions)| Case { budget, items, result, decisions })
}

impl Case {
    fn files(&self) -> Vec<(String, String)> {
        let file = |(at, (kind, text)): (usize, &(u8, String))| match kind {
            0 => {
                let fields =
                    format!("name: i{at}\ndescription: d\nmetadata: {{clew/agents: review}}");
                (format!("skills/i{at}/SKILL.md"), format!("---\n{fields}\n---\n{text}"))
            }
            1 => (format!("standards/i{at}.md"), format!("---\nseverity: required\n---\n{text}")),
            2 => (format!("standards/i{at}.md"), text.clone()),
            _ => (format!("docs/i{at}.md"), text.clone()),
        };
        self.items.iter().enumerate().map(file).collect()
    }

    fn run(&self, files: &[(String, String)]) -> Run {
        let review = json!({"role": "review", "inputs": [{"from": "first"}], "budget": {"stepBytes": self.budget}});
        let definition =
            workflow(&[node("first", "review", json!({})), node("review", "end", review)]);
        let mut run = Run::start(&definition, shelf(entries(&Home::Tenant, files)), &json!({}));
        run.answer(json!({"text": self.result}));
        for text in self.decisions.clone() {
            let (kind, actor) = (DecisionKind::Rule, Decider::Person("Owner".into()));
            run.journal
                .note(DecisionEntry { kind, actor, text, node: None, artifact: None, at: at(1) })
                .unwrap();
        }
        run
    }
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn assembly_is_deterministic_whatever_the_order_of_the_files(case in case()) {
        let mut files = case.files();
        let first = case.run(&files).step();
        files.reverse();
        prop_assert_eq!(case.run(&files).step(), first);
    }

    #[test]
    fn only_the_fixed_blocks_pass_the_budget_and_they_are_sent_whole(case in case()) {
        let (step, roomy) = (case.run(&case.files()).step(), Case { budget: 1_000_000, ..case.clone() });
        let is_fixed = |id: &str| !["inputs", "pack", "on_request"].contains(&id);
        let fixed = |step: &clew_briefing::Assembly| -> String {
            step.sections.iter().filter(|it| is_fixed(&it.id)).map(|it| it.text.as_str()).collect()
        };
        prop_assert_eq!(fixed(&step), fixed(&roomy.run(&roomy.files()).step()));
        for decision in &case.decisions {
            prop_assert!(step.text().contains(decision));
        }

        let bytes = TASK.len() + step.text().len();
        prop_assert_eq!(step.manifest.bytes, bytes);
        // The shortest list, which only says how much there is to read, is fixed too.
        let is_hopeless = TASK.len() + fixed(&step).len() + 170 > case.budget;
        prop_assert!(bytes <= case.budget || is_hopeless, "{} > {}", bytes, case.budget);
        if bytes > case.budget {
            prop_assert!(step.sections.iter().all(|it| is_fixed(&it.id) || it.id == "on_request"));
        }
    }

    #[test]
    fn each_item_is_whole_or_can_be_read_on_from_its_cut_or_is_listed(case in case()) {
        let run = case.run(&case.files());
        let (step, listing) = (run.step(), run.section("on_request"));
        let (sent, index) = (step.text(), run.with_scene(|scene| scene.step_index(&scene.redactor())));
        let kinds = ["skill", "standard", "standard", "doc"];
        let mut wholes: Vec<_> = case.items.iter().enumerate()
            .map(|(at, (kind, text))| (format!("{}:i{at}@1", kinds[usize::from(*kind)]), text.clone()))
            .collect();
        wholes.push(("artifact:first@1".into(), format!("{:#}", json!({"text": case.result}))));

        let mut unnamed = 0;
        for (reference, whole) in &wholes {
            let quoted = format!("`{reference}`");
            prop_assert!(index.contains(&quoted) && Reference::parse(reference).is_ok());
            let shown = sent.split_once(&format!(" {quoted}\n\n")).map(|(_, rest)| rest);
            match step.manifest.blocks.iter().find(|it| it.id == *reference).map(|it| it.state) {
                Some(BlockState::Full) => prop_assert!(shown.unwrap().contains(whole)),
                Some(BlockState::Clipped) => {
                    let (start, rest) = shown.unwrap().split_once("\n[Cut. Read on from offset ").unwrap();
                    let offset: usize = rest.split(' ').next().unwrap().parse().unwrap();
                    prop_assert!(whole.is_char_boundary(offset) && start.contains(&whole[..offset]));
                    let redactor = run.with_scene(|scene| scene.redactor());
                    let next = page(reference, &whole.as_str().into(), offset, &redactor).unwrap();
                    let end = next.next_offset.unwrap_or(whole.len());
                    prop_assert!(end > offset && next.text.contains(&whole[offset..end]));
                }
                Some(_) => prop_assert!(listing.contains(&quoted)),
                None => unnamed += 1,
            }
        }
        let pointer = format!("- {unnamed} more: read `index:step`");
        prop_assert_eq!(listing.contains(&pointer), unnamed > 0);
    }

    #[test]
    fn the_brief_does_not_depend_on_the_step_or_on_memory(case in case(), note in text(40)) {
        let brief = |run: &Run| -> String {
            run.step().sections.into_iter().filter(|it| it.layer == Layer::Brief).map(|it| it.text).collect()
        };
        let second = json!({"role": "review", "prompts": {"completion": {"replace": "Other"}}});
        let definition = workflow(&[node("first", "second", json!({"role": "plan"})), node("second", "end", second)]);
        let mut run = Run::start(&definition, shelf(entries(&Home::Tenant, &case.files())), &json!({}));
        let before = brief(&run);
        (run.now, run.memory.notes) = (at(90), vec![note]);
        run.answer(json!({"text": case.result, "scope": {"stacks": ["go"]}}));
        prop_assert!(!before.is_empty());
        prop_assert_eq!(brief(&run), before);
    }
}
