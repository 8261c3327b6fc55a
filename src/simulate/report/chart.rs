//! Step charts in SVG. Paths are in the data's own units, so the page's script reads values off them.

use std::fmt::Write;

use maud::{Markup, html};

use crate::output::safe;
use crate::simulate::history::History;
use crate::simulate::text::seconds;

const MINUTE: u64 = 60;
const HOUR: u64 = 60 * MINUTE;
const DAY: u64 = 24 * HOUR;

pub struct Series {
    pub class: String,
    pub label: String,
    values: Vec<f64>,
}

impl Series {
    pub fn new(class: impl Into<String>, label: &str, values: Vec<f64>) -> Self {
        Self { class: class.into(), label: safe(label), values }
    }

    pub fn peak(&self) -> f64 {
        self.values.iter().copied().fold(0.0, f64::max)
    }
}

pub struct Chart<'a> {
    history: &'a History,
    /// How many of the engine's units make one on the axis, and its name.
    unit: (f64, &'static str),
    /// In the axis's units, as is the distance between its lines.
    top: f64,
    gap: f64,
}

impl<'a> Chart<'a> {
    pub fn new(history: &'a History, resource: &str, peak: f64) -> Self {
        let unit = unit(resource, peak);
        let peak = if peak > 0.0 { peak / unit.0 } else { 1.0 };
        let power = 10_f64.powf((peak / 4.0).log10().floor());
        let gap = [1.0, 2.0, 5.0].map(|m| m * power).into_iter().find(|gap| peak <= gap * 5.0);
        let gap = gap.unwrap_or(10.0 * power);
        let gap = if unit.0 == 1.0 { gap.max(1.0) } else { gap };
        Self { history, unit, top: peak * 1.12, gap }
    }

    /// The axes around `marks`.
    pub fn draw(&self, name: &str, marks: Markup) -> Markup {
        let (width, period) = (self.history.periods(), self.history.period().as_secs());
        let length = (width * period as f64).round() as u64;
        let levels =
            (0..).map(|at| f64::from(at) * self.gap).take_while(|level| *level <= self.top);
        html! {
            div.plot data-period=(period) data-unit=(self.unit.1) {
                @for level in levels {
                    span.level style={ "bottom:" (rounded(100.0 * level / self.top)) "%" } {
                        (rounded(level)) @if level > 0.0 && self.unit.1 != " cores" { (self.unit.1) }
                    }
                }
                @for time in (0..=length).step_by(time_gap(length) as usize) {
                    span.time style={ "left:" (rounded(100.0 * time as f64 / length as f64)) "%" } {
                        @if time == 0 { "0" } @else { (seconds(time)) }
                    }
                }
                svg role="img" aria-label={ (safe(name)) " over time" } preserveAspectRatio="none"
                    viewBox={ "0 0 " (width) " " (rounded(self.top)) } {
                    g transform={ "translate(0 " (rounded(self.top)) ") scale(1 -1)" } { (marks) }
                }
            }
        }
    }

    fn steps_of(&self, values: &[f64]) -> String {
        steps(values.iter().map(|value| value / self.unit.0))
    }

    pub fn line(&self, series: &Series) -> Markup {
        path(series, "amount", self.steps_of(&series.values))
    }

    pub fn area(&self, series: &Series) -> Markup {
        path(series, "amount", self.steps_of(&series.values) + "V0H0Z")
    }

    /// Each band is drawn from the axis up to its running total, the tallest first.
    pub fn stack(&self, bands: &[Series]) -> Markup {
        let mut totals = vec![0.0; self.history.periods().ceil() as usize];
        let band = |band: &Series| {
            totals.iter_mut().zip(&band.values).for_each(|(total, value)| *total += value);
            path(band, "total", self.steps_of(&totals) + "V0H0Z")
        };
        let paths: Vec<_> = bands.iter().map(band).collect();
        html! { @for path in paths.into_iter().rev() { (path) } }
    }

    /// Shades the periods for most of which something was so.
    pub fn shade(&self, series: &Series) -> Markup {
        let heights = series.values.iter().map(|part| part.round() * self.top);
        path(series, "flag", steps(heights) + "V0H0Z")
    }

    /// Hangs a mark from the top for each period with a count. The count itself is in a path that is not shown.
    pub fn ticks(&self, series: &Series) -> Markup {
        let (top, end) = (rounded(self.top), rounded(self.top * 0.93));
        let counted = series.values.iter().enumerate().filter(|(_, count)| **count > 0.0);
        let marks: String = counted.map(|(at, _)| format!("M{at}.5 {top}V{end}")).collect();
        html! {
            g visibility="hidden" { (path(series, "count", steps(series.values.iter().copied()))) }
            @if !marks.is_empty() { path class=(series.class) d=(marks) {} }
        }
    }
}

fn path(series: &Series, kind: &str, outline: String) -> Markup {
    html! {
        @if series.peak() > 0.0 {
            path class=(series.class) data-label=(series.label) data-kind=(kind) d=(outline) {}
        }
    }
}

/// `M0 y`, then `H x V y` at each change, and `H x` to the end.
fn steps(values: impl Iterator<Item = f64>) -> String {
    let (mut outline, mut last, mut count) = (String::new(), None, 0);
    for (at, value) in values.map(rounded).enumerate() {
        let _ = match last.replace(value) {
            None => write!(outline, "M0 {value}"),
            Some(last) if last != value => write!(outline, "H{at}V{value}"),
            Some(_) => Ok(()),
        };
        count = at + 1;
    }
    format!("{outline}H{count}")
}

/// To four figures, and never finer than a thousandth nor coarser than a whole.
fn rounded(value: f64) -> f64 {
    let scale = 10_f64.powf((3.0 - value.log10().floor()).clamp(0.0, 3.0));
    (value * scale).round() / scale
}

fn unit(resource: &str, peak: f64) -> (f64, &'static str) {
    if resource == "cpu" {
        return (1000.0, " cores");
    }
    let is_bytes =
        resource == "memory" || resource.contains("storage") || resource.starts_with("hugepages-");
    let multiples = ["Ki", "Mi", "Gi", "Ti", "Pi"].into_iter().zip(1..);
    let mut multiples = multiples.map(|(name, power)| (1024_f64.powi(power), name));
    let fitting = multiples.by_ref().take_while(|(size, _)| is_bytes && peak >= 2.0 * size).last();
    fitting.unwrap_or((1.0, ""))
}

/// The seconds between labels on the time axis: a round number that gives at most six gaps.
fn time_gap(length: u64) -> u64 {
    let of_sixty = [1, 2, 5, 10, 15, 30];
    let gaps = (of_sixty.into_iter())
        .chain(of_sixty.map(|minutes| minutes * MINUTE))
        .chain([1, 2, 4, 6, 12].map(|hours| hours * HOUR))
        .chain([1, 2, 7, 14, 30].map(|days| days * DAY));
    gaps.into_iter().find(|gap| length <= gap * 6).unwrap_or(90 * DAY)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outline_has_a_corner_only_where_the_value_changes() {
        assert_eq!(steps([0.0, 29.99999, 30.0, 1234.5678].into_iter()), "M0 0H1V30H3V1235H4");
    }
}
