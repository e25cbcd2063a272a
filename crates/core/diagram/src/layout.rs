//! Where each node and connection goes, as `dagre` decides it.

use std::collections::HashMap;

use dagre::{EdgeLabel, LayoutOptions, NodeLabel, Point, graph::GraphOptions};

use crate::{Edge, Graph};

const MAX_TEXT_CHARS: usize = 40;
const MARGIN: f64 = 24.;
/// In places of the flow. A longer line would be hard to follow, and would push all else aside.
const MAX_REACH: usize = 16;
/// The layout's time grows quickly with their number, so any beyond it are not drawn.
const MAX_EDGES: usize = 1_000;

type Drawing = dagre::graph::Graph<NodeLabel, EdgeLabel>;

/// Geometry alone, so that whoever draws it decides its look and escapes its text.
#[derive(Debug, Default)]
pub struct Layout {
    pub width: f64,
    pub height: f64,
    pub shapes: Vec<Shape>,
    pub curves: Vec<Curve>,
    pub labels: Vec<Label>,
}

#[derive(Debug)]
pub struct Shape {
    pub id: String,
    pub kind: String,
    /// Whether it only names the node, which stands far away.
    pub is_signpost: bool,
    pub text: String,
    /// Of its top left corner.
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
}

#[derive(Debug)]
pub struct Curve {
    pub from: String,
    pub to: String,
    /// An SVG path.
    pub path: String,
    pub leads_back: bool,
}

#[derive(Debug)]
pub struct Label {
    pub text: String,
    pub x: f64,
    pub y: f64,
}

/// A connection between two shapes, by their places in the list.
struct Line<'a> {
    edge: Edge<'a>,
    leads_back: bool,
}

impl Graph {
    pub fn layout(&self) -> Layout {
        let (mut shapes, lines) = self.sketch();
        let mut drawing = Drawing::with_options(GraphOptions {
            directed: true,
            multigraph: true,
            compound: true,
        });
        for (index, Shape { width, height, .. }) in shapes.iter().enumerate() {
            let size = NodeLabel { width: *width, height: *height, ..NodeLabel::default() };
            drawing.set_node(index.to_string(), Some(size));
        }
        for (index, line) in lines.iter().enumerate() {
            let ([upper, lower], chars) = (line.ends(), fitted(line.edge.label).chars().count());
            let (width, height) = if chars == 0 { (0., 0.) } else { (chars as f64 * 6.2, 12.) };
            let label = EdgeLabel { width, height, label_offset: 4., ..EdgeLabel::default() };
            drawing.set_edge(upper, lower, Some(label), Some(&index.to_string()));
        }
        let (marginx, marginy) = (MARGIN, MARGIN);
        let options = LayoutOptions {
            nodesep: 20.,
            edgesep: 14.,
            ranksep: 30.,
            marginx,
            marginy,
            ..LayoutOptions::default()
        };
        if !shapes.is_empty() {
            dagre::layout(&mut drawing, Some(options));
        }

        let mut layout = Layout::default();
        for (index, shape) in shapes.iter_mut().enumerate() {
            let middle = drawing.node(&index.to_string()).and_then(|node| node.x.zip(node.y));
            let (x, y) = middle.unwrap_or_default();
            (shape.x, shape.y) = ((x - shape.width / 2.).round(), (y - shape.height / 2.).round());
            layout.reach(shape.x + shape.width, shape.y + shape.height);
        }
        for (index, line) in lines.iter().enumerate() {
            let [upper, lower] = line.ends();
            if let Some(laid) = drawing.edge(&upper, &lower, Some(&index.to_string())) {
                layout.trace(line, laid, &shapes);
            }
        }
        Layout { shapes, ..layout }
    }

    /// The shapes in the order of the flow, then the signposts.
    fn sketch(&self) -> (Vec<Shape>, Vec<Line<'_>>) {
        let edges = self.edges();
        let order = self.order(&edges);
        let nodes: Vec<_> = order.iter().filter_map(|index| self.nodes.get(*index)).collect();
        let places: HashMap<_, _> = order.into_iter().zip(0..).collect();
        let placed =
            |edge: Edge<'_>| places.get(&edge.from).copied().zip(places.get(&edge.to).copied());
        let mut edges: Vec<_> = (edges.into_iter().take(MAX_EDGES))
            .filter_map(|edge| placed(edge).map(|(from, to)| Edge { from, to, ..edge }))
            .collect();
        edges.sort_by_key(|edge| edge.from);
        // The line from the nearest node above is always drawn, so the picture hangs together.
        let downward = edges.iter().filter(|edge| edge.from < edge.to);
        let nearest: HashMap<_, _> = downward.map(|edge| (edge.to, edge.from)).collect();

        let mut shapes: Vec<_> =
            nodes.iter().map(|it| Shape::new(&it.id, &it.kind, None)).collect();
        let mut lines = Vec::new();
        for mut edge in edges {
            let leads_back = edge.to <= edge.from;
            let is_far = edge.from.abs_diff(edge.to) > MAX_REACH
                && nearest.get(&edge.to) != Some(&edge.from);
            if let Some(target) = nodes.get(edge.to).filter(|_| is_far || edge.from == edge.to) {
                edge.to = shapes.len();
                shapes.push(Shape::new(
                    &target.id,
                    &target.kind,
                    Some(if leads_back { '↑' } else { '↓' }),
                ));
            }
            lines.push(Line { edge, leads_back });
        }
        (shapes, lines)
    }
}

impl Line<'_> {
    /// Left to itself, the library would turn whichever line of a cycle it met last.
    fn ends(&self) -> [String; 2] {
        let Edge { from, to, .. } = self.edge;
        [from.min(to), from.max(to)].map(|index| index.to_string())
    }
}

impl Shape {
    fn new(id: &str, kind: &str, direction: Option<char>) -> Self {
        let text = direction.map_or_else(|| fitted(id), |arrow| format!("{arrow} {}", fitted(id)));
        let (per_char, padding, height) =
            if direction.is_some() { (6.2, 14., 20.) } else { (7.3, 26., 32.) };
        let width = (text.chars().count() as f64 * per_char + padding).round();
        let is_signpost = direction.is_some();
        Self { id: id.into(), kind: kind.into(), is_signpost, text, x: 0., y: 0., width, height }
    }
}

impl Layout {
    fn reach(&mut self, x: f64, y: f64) {
        self.width = self.width.max(x.ceil() + MARGIN);
        self.height = self.height.max(y.ceil() + MARGIN);
    }

    fn trace(&mut self, Line { edge, leads_back }: &Line<'_>, laid: &EdgeLabel, shapes: &[Shape]) {
        let (Some(from), Some(to)) = (shapes.get(edge.from), shapes.get(edge.to)) else { return };
        let mut points: Vec<_> = laid.points.iter().map(|&Point { x, y }| (x, y)).collect();
        if edge.to < edge.from {
            points.reverse();
        }
        points.iter().for_each(|&(x, y)| self.reach(x, y));
        let (from, to, leads_back) = (from.id.clone(), to.id.clone(), *leads_back);
        self.curves.push(Curve { from, to, path: smooth(&points), leads_back });
        if let Some((x, y)) = laid.x.zip(laid.y).filter(|_| !edge.label.is_empty()) {
            self.reach(x + laid.width / 2., y);
            self.labels.push(Label { text: fitted(edge.label), x, y });
        }
    }
}

/// From the first point to the last, bending at each of the others.
fn smooth(points: &[(f64, f64)]) -> String {
    let [(x, y), rest @ ..] = points else { return String::new() };
    let bends = rest.iter().zip(rest.iter().skip(1)).map(|((x, y), (next_x, next_y))| {
        format!("Q{x:.0} {y:.0} {:.0} {:.0}", (x + next_x) / 2., (y + next_y) / 2.)
    });
    let end = rest.last().map(|(x, y)| format!("L{x:.0} {y:.0}"));
    format!("M{x:.0} {y:.0}{}", bends.chain(end).collect::<String>())
}

fn fitted(text: &str) -> String {
    let mut chars = text.chars().map(|c| if c.is_control() { '\u{fffd}' } else { c });
    let fitting: String = chars.by_ref().take(MAX_TEXT_CHARS).collect();
    if chars.next().is_some() { fitting + "…" } else { fitting }
}

#[cfg(test)]
mod tests {
    use crate::tests::review_loop;

    #[test]
    fn the_flow_runs_down_the_page_and_a_loop_ends_at_a_signpost() {
        let layout = review_loop().layout();
        let top = |text| layout.shapes.iter().find(|shape| shape.text == text).unwrap().y;
        assert!(["start", "work", "review", "end"].map(top).is_sorted_by(|a, b| a < b));
        assert!(top("↑ work") > top("work"));
        let back = layout.curves.iter().filter(|curve| curve.leads_back).map(|curve| &curve.from);
        assert_eq!(Vec::from_iter(back), ["work", "review"]);
    }
}
