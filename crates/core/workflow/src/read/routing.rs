//! Reads conditions, cases and expressions.

use super::field::{Field, Object};
use crate::{
    condition::{Comparison, Condition, Operand},
    definition::{Action, Case, Routing},
    expression::Expression,
    fault::Located,
    path::{Dialect, Path},
    text::{clip, suggest},
};

const OPERATORS: [&str; 11] =
    ["eq", "neq", "gt", "gte", "lt", "lte", "contains", "exists", "and", "or", "not"];

pub(super) fn expression_node(node: &Object<'_>) -> Action {
    let expressions = node.required("expressions").items_within(1..=usize::MAX);
    Action::Expression(expressions.iter().map(expression).collect())
}

pub(super) fn condition_node(node: &Object<'_>) -> Action {
    let binary = if node.has("cases") { None } else { node.optional("condition") };
    let cases = match &binary {
        Some(when) => vec![Case { when: condition(when), output: when.located("true".to_owned()) }],
        None => node.required("cases").items_within(1..=usize::MAX).iter().map(case).collect(),
    };
    let routing = Routing { expressions: node.list("expressions", expression), cases };
    Action::Condition { routing, is_binary: binary.is_some() }
}

pub(super) fn of_directive(node: &Object<'_>) -> Routing {
    Routing { expressions: node.list("expressions", expression), cases: node.list("cases", case) }
}

fn expression(field: &Field<'_>) -> Located<Expression> {
    field.located(Expression::parse(field.string()))
}

fn case(field: &Field<'_>) -> Case {
    let case = field.object();
    Case { when: condition(&case.required("when")), output: case.required("output").name() }
}

pub(crate) fn condition(field: &Field<'_>) -> Condition {
    try_condition(&field.object()).unwrap_or(Condition::Invalid)
}

fn try_condition(object: &Object<'_>) -> Option<Condition> {
    let operator_field = object.required("operator");
    let operator = operator_field.string();
    let part = |key| {
        let field = object.present(key);
        if field.is_none() {
            let message = format!("The operator \"{operator}\" needs \"{key}\".");
            object.field.error("missing-operand", &message, &format!("Add \"{key}\"."));
        }
        field
    };
    let parts =
        || Some(part("conditions")?.items_within(1..=usize::MAX).iter().map(condition).collect());
    let compare = |comparison| {
        let (left, right) = (part("left"), part("right"));
        Some(Condition::Compare(comparison, Box::new([operand(&left?), operand(&right?)])))
    };
    match operator {
        "eq" => compare(Comparison::Eq),
        "neq" => compare(Comparison::Neq),
        "gt" => compare(Comparison::Gt),
        "gte" => compare(Comparison::Gte),
        "lt" => compare(Comparison::Lt),
        "lte" => compare(Comparison::Lte),
        "contains" => compare(Comparison::Contains),
        "exists" => Some(Condition::Exists(operand(&part("value")?))),
        "and" => parts().map(Condition::All),
        "or" => parts().map(Condition::Any),
        "not" => Some(Condition::Not(Box::new(condition(&part("condition")?)))),
        unknown => {
            operator_field.value?.as_str()?;
            let message = format!("\"{}\" is not an operator.", clip(unknown, 64));
            let advice = format!("Use one of: {}.", OPERATORS.join(", "));
            operator_field.error(
                "unknown-operator",
                &message,
                &suggest(unknown, OPERATORS, &advice),
            );
            None
        }
    }
}

fn operand(field: &Field<'_>) -> Operand {
    match field.value {
        Some(value) if value.get("contextPath").is_some() => {
            let path = field.object().required("contextPath");
            Operand::Path(path.located(Path::split(path.string(), Dialect::Condition)))
        }
        literal => Operand::Literal(literal.map(Into::into).unwrap_or_default()),
    }
}
