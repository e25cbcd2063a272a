//! The graph as a picture that stands by itself.

use html_escape::encode_quoted_attribute as escaped;

use crate::{Curve, Graph, Label, Layout, Shape};

impl Graph {
    pub fn svg(&self) -> String {
        let Layout { width, height, shapes, curves, labels } = self.layout();
        let curves = curves.iter().map(|Curve { path, leads_back, .. }| {
            let dashes = if *leads_back { "4 3" } else { "none" };
            format!(r#"<path d="{path}" fill="none" stroke="gray" stroke-dasharray="{dashes}" marker-end="url(#arrow)"/>"#)
        });
        let labels = labels.iter().map(|Label { text, x, y }| words(text, *x, *y, 10));
        let parts: Vec<_> = curves.chain(labels).chain(shapes.iter().map(boxed)).collect();
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="monospace" text-anchor="middle">
<marker id="arrow" refX="8" refY="4" markerWidth="8" markerHeight="8" orient="auto"><path d="M0 0 8 4 0 8z" fill="gray"/></marker>
<rect width="100%" height="100%" fill="white"/>
{}
</svg>"#,
            parts.join("\n"),
        )
    }
}

fn boxed(Shape { kind, is_signpost, text, x, y, width, height, .. }: &Shape) -> String {
    let (fill, radius) = match kind.as_str() {
        _ if *is_signpost => ("white", 10),
        "start" | "end" => ("#d9f0db", 16),
        "condition" => ("#fff2c7", 0),
        "agent-directive" | "teleport" => ("#dbe9fe", 6),
        _ => ("#eee", 0),
    };
    let text = words(text, x + width / 2., y + height / 2., if *is_signpost { 10 } else { 12 });
    // A parallel node is a pile.
    let shifts: &[f64] = if kind == "parallel" && !is_signpost { &[6., 3., 0.] } else { &[0.] };
    let rectangle = |shift: &f64| {
        let (x, y) = (x + shift, y + shift);
        format!(
            r#"<rect x="{x}" y="{y}" width="{width}" height="{height}" rx="{radius}" fill="{fill}" stroke="gray"/>"#
        )
    };
    shifts.iter().map(rectangle).chain([text]).collect()
}

fn words(text: &str, x: f64, y: f64, size: u8) -> String {
    format!(
        r#"<text x="{x:.0}" y="{y:.0}" dy="0.35em" font-size="{size}">{}</text>"#,
        escaped(text)
    )
}
