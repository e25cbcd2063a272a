//! The table that the benchmark ends with, and its progress until then.

use std::{fmt, sync::LazyLock, time::Instant};

pub(crate) fn progress(what: impl fmt::Display) {
    static BEGAN: LazyLock<Instant> = LazyLock::new(Instant::now);
    let seconds = BEGAN.elapsed().as_secs();
    eprintln!("[{:2}:{:02}] {what}", seconds / 60, seconds % 60);
}

#[derive(Clone, Copy)]
pub(crate) enum Target {
    AtLeast(f64),
    AtMost(f64),
    Under(f64),
}

/// It prints as Markdown.
#[derive(Default)]
pub(crate) struct Report {
    rows: Vec<[String; 3]>,
}

impl Report {
    /// A figure that has no target. Several samples give their median and range.
    pub(crate) fn note(&mut self, measure: &str, samples: &[f64]) {
        self.rows.push([measure.into(), summary(samples), String::new()]);
    }

    pub(crate) fn judge(&mut self, measure: &str, samples: &[f64], target: Target) {
        let figure = median(samples);
        let (words, bound, is_met) = match target {
            Target::AtLeast(bound) => ("at least", bound, figure >= bound),
            Target::AtMost(bound) => ("at most", bound, figure <= bound),
            Target::Under(bound) => ("under", bound, figure < bound),
        };
        let verdict = if is_met { "met" } else { "**missed**" };
        self.rows.push([measure.into(), summary(samples), format!("{words} {bound}: {verdict}")]);
    }

    pub(crate) fn skip(&mut self, measure: &str, why: &str) {
        self.rows.push([measure.into(), "not measured".into(), why.into()]);
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(left) = self.rows.iter().map(|[measure, ..]| measure.chars().count()).max() else {
            return Ok(());
        };
        let middle = self.rows.iter().map(|[_, figure, _]| figure.len()).max().unwrap_or(0);
        writeln!(out, "\n| {:left$} | {:middle$} | Target |\n|---|---|---|", "Measure", "Figure")?;
        self.rows.iter().try_for_each(|[measure, figure, target]| {
            writeln!(out, "| {measure:left$} | {figure:middle$} | {target} |")
        })
    }
}

/// With no samples it is NaN, which meets no target.
pub(crate) fn median(samples: &[f64]) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    let at = |place: usize| sorted.get(place / 2).copied().unwrap_or(f64::NAN);
    at(sorted.len().saturating_sub(1)).midpoint(at(sorted.len()))
}

fn summary(samples: &[f64]) -> String {
    let figure = median(samples);
    let decimals = usize::from(figure < 100.0) + usize::from(figure < 10.0);
    if samples.len() < 2 {
        return format!("{figure:.decimals$}");
    }
    let least = samples.iter().copied().fold(figure, f64::min);
    let most = samples.iter().copied().fold(figure, f64::max);
    format!("{figure:.decimals$} ({least:.decimals$} to {most:.decimals$})")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_median_is_judged_and_the_range_is_shown() {
        let mut report = Report::default();
        report.judge("odd", &[1.5, 0.5, 0.9], Target::AtLeast(1.0));
        report.judge("even", &[40.0, 60.0], Target::AtMost(50.0));
        report.judge("edge", &[200.0], Target::Under(200.0));
        report.judge("none", &[], Target::AtMost(1.0));
        let expected = [
            ["odd", "0.90 (0.50 to 1.50)", "at least 1: **missed**"],
            ["even", "50.0 (40.0 to 60.0)", "at most 50: met"],
            ["edge", "200", "under 200: **missed**"],
            ["none", "NaN", "at most 1: **missed**"],
        ];
        assert_eq!(report.rows, expected);
    }
}
