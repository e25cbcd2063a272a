//! What agents have spent in the last 30 days.

use askama::Template;
use clew_identity::action::ReadAllSpend;
use clew_protocol::{SpendGroup, SpendGrouping, SpendQuery};

use crate::{
    console::Console,
    fields::Fields,
    people::People,
    view::{Notice, Page, render},
};

const TAB: &str = "/spend";
const GROUPINGS: [SpendGrouping; 5] = {
    use SpendGrouping::{Day, Member, Model, Pool, Workflow};
    [Day, Workflow, Pool, Member, Model]
};

#[derive(Template)]
#[template(path = "spend.html")]
struct Spent<'a> {
    console: &'a Console,
    notice: Notice,
    group_by: SpendGrouping,
    groups: Vec<SpendGroup>,
    is_everybodys: bool,
    people: People,
}

pub(crate) async fn show(console: Console, query: Fields) -> Page {
    let group_by =
        query.filled("groupBy").map(|_| query.choice("groupBy")).transpose()?.unwrap_or_default();
    let query = SpendQuery { group_by, ..SpendQuery::default() };
    let groups = console.edge.dispatch.spend(console.caller(), query).await?;
    let (console, is_everybodys) = (&console, console.may::<ReadAllSpend>());
    let members = groups.iter().filter(|_| group_by == SpendGrouping::Member);
    let people = People::named(console, members.filter_map(|it| it.key.as_ref()).collect()).await?;
    render(None, &Spent { people, console, notice: Notice::None, group_by, groups, is_everybodys })
}
