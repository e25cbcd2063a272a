//! Latency against offered load, in an open loop.

use std::{fs, path::Path, time::Duration};

use anyhow::Result;
use clew_load::{Agent, LOOP_STEPS, closed_loop, open_loop, players};
use plotters::prelude::*;

use crate::{
    Args,
    report::{Report, progress},
    server::{Layout, Server},
};

/// Enough that a step seldom waits for a free one, until the server falls behind.
const AGENTS: usize = 256;
/// Of what the agents reach in a closed loop.
const LOADS: [f64; 8] = [0.1, 0.25, 0.4, 0.55, 0.7, 0.85, 1.0, 1.15];

struct Point {
    offered: f64,
    p50: f64,
    p99: f64,
}

pub(crate) async fn draw(args: &Args, report: &mut Report) -> Result<()> {
    progress("Latency against offered load");
    let server = Server::start(Layout::OneProcess)?;
    let tenants = server.tenants(args.tenants).await?;
    let mut agents = players(&tenants, AGENTS).await?;
    // Or their runs would all end together.
    for (place, agent) in agents.iter_mut().enumerate() {
        agent.advance(place % LOOP_STEPS).await?;
    }
    let mut pacesetters = players(&tenants, args.agents.get().into()).await?;
    let warm_up = 2 * args.duration();
    let most = closed_loop(&mut pacesetters, Duration::ZERO, warm_up).await?.per_second(warm_up);
    // The lightest load should not pay for the sealing of the heaviest.
    tokio::time::sleep(args.duration()).await;

    let mut points = Vec::new();
    for offered in LOADS.map(|share| (share * most / 100.0).ceil() * 100.0) {
        let tally = open_loop(&mut agents, offered, args.duration()).await?;
        let (p50, p99) = (tally.millis_at(0.5), tally.millis_at(0.99));
        progress(format_args!("  {offered:6} steps/s: p50 {p50:7.1} ms, p99 {p99:7.1} ms"));
        report.note(&format!("Offered {offered} steps a second, p99, ms"), &[p99]);
        points.push(Point { offered, p50, p99 });
    }
    plot(&points, &args.curve)?;
    progress(format_args!("The curve is in {}", args.curve.display()));
    Ok(())
}

fn plot(points: &[Point], file: &Path) -> Result<()> {
    file.parent().map(fs::create_dir_all).transpose()?;
    let widest = points.iter().map(|point| point.offered).fold(0.0, f64::max);
    let slowest = points.iter().map(|point| point.p99).fold(100.0, f64::max);
    let canvas = SVGBackend::new(file, (720, 400)).into_drawing_area();
    canvas.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&canvas)
        .margin(16)
        .x_label_area_size(44)
        .y_label_area_size(60)
        .build_cartesian_2d(0.0..widest * 1.05, (0.1..slowest * 2.0).log_scale())?;
    chart
        .configure_mesh()
        .max_light_lines(0)
        .label_style(("sans-serif", 16))
        .x_desc("Offered steps a second")
        .x_label_formatter(&|rate| format!("{rate}"))
        .y_desc("Milliseconds from when a step was due")
        .y_label_formatter(&|millis| format!("{millis}"))
        .draw()?;

    let line = |millis: fn(&Point) -> f64| points.iter().map(move |it| (it.offered, millis(it)));
    for (name, line, color) in [
        ("p99", line(|point| point.p99), RGBColor(213, 94, 0)),
        ("p50", line(|point| point.p50), RGBColor(0, 114, 178)),
    ] {
        let style = color.filled().stroke_width(2);
        chart
            .draw_series(LineSeries::new(line, style).point_size(3))?
            .label(name)
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style));
    }
    let mut legend = chart.configure_series_labels();
    legend.position(SeriesLabelPosition::UpperLeft).label_font(("sans-serif", 16)).draw()?;
    Ok(canvas.present()?)
}
