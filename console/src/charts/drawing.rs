//! Draws the charts as inline SVG. A style sheet colours them, so they follow dark mode and print.

use chrono::{Datelike, Months, NaiveDate};
use offcut_service::report::{Day, Point};
use plotters::coord::combinators::WithKeyPoints;
use plotters::coord::types::{RangedCoordf64, RangedCoordi32};
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use strum::VariantArray;

/// plotters rounds to whole units, which would make a gentle slope ragged.
const UNITS_PER_PIXEL: u32 = 8;

/// Text in an SVG shrinks with it, so a phone gets a chart of its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Screen {
    Wide,
    Narrow,
}

/// plotters knows only colours. Each of these is drawn in one of its own, which then becomes a class.
#[derive(Clone, Copy, VariantArray, strum::Display)]
#[strum(serialize_all = "kebab-case")]
enum Ink {
    Label,
    Rule,
    Today,
    Stored,
    StoredAhead,
    StoredArea,
    Without,
    WithoutAhead,
    Saved,
    Bar,
}

impl Ink {
    fn colour(self) -> RGBColor {
        RGBColor(0, 0, self as u8 + 1)
    }

    fn font(self) -> TextStyle<'static> {
        ("sans-serif", 15 * UNITS_PER_PIXEL).into_font().color(&self.colour())
    }
}

type Canvas<'a, 'b> =
    ChartContext<'a, SVGBackend<'b>, Cartesian2d<WithKeyPoints<RangedCoordi32>, RangedCoordf64>>;

/// Days run across, and sizes upward in a unit that suits the largest.
struct Axes {
    first: NaiveDate,
    last: NaiveDate,
    unit: (f64, &'static str),
    top: f64,
}

impl Axes {
    fn new(first: NaiveDate, last: NaiveDate, most_bytes: i64) -> Self {
        let names = ["B", "kB", "MB", "GB", "TB", "PB", "EB"];
        let power = most_bytes.max(1).ilog(1000);
        let unit = (1000_f64.powi(power as i32), names[power as usize]);
        Self { first, last, unit, top: most_bytes.max(1) as f64 / unit.0 * 1.1 }
    }

    fn at(&self, day: NaiveDate, bytes: i64) -> (i32, f64) {
        (day.num_days_from_ce(), bytes as f64 / self.unit.0)
    }

    /// At most about `count` days to label, and how to write them.
    fn ticks(&self, count: usize) -> (Vec<NaiveDate>, &'static str) {
        let days = (self.last - self.first).num_days() as usize + 1;
        if days < 100 {
            return (self.first.iter_days().take(days).step_by(days.div_ceil(count)).collect(), "%-d %b");
        }
        let months =
            std::iter::successors(self.first.with_day(1), |month| month.checked_add_months(Months::new(1)));
        let months = Vec::from_iter(months.skip(1).take_while(|month| *month <= self.last));
        (months.iter().copied().step_by(months.len().div_ceil(count)).collect(), "%b %Y")
    }

    fn draw(
        &self,
        screen: Screen,
        height: u32,
        series: impl FnOnce(&mut Canvas) -> anyhow::Result<()>,
    ) -> anyhow::Result<String> {
        let (width, height, labels) =
            if screen == Screen::Wide { (920, height, 8) } else { (330, height * 4 / 5, 3) };
        let (ticks, pattern) = self.ticks(labels);
        let days = self.first.num_days_from_ce()..self.last.num_days_from_ce();
        let days = days.with_key_points(ticks.iter().map(Datelike::num_days_from_ce).collect());
        let date = |day: &i32| {
            NaiveDate::from_num_days_from_ce_opt(*day)
                .map(|day| day.format(pattern).to_string())
                .unwrap_or_default()
        };
        let size = |size: &f64| match *size {
            0.0 => "0".to_owned(),
            size => format!("{} {}", (size * 100.0).round() / 100.0, self.unit.1),
        };

        let mut svg = String::new();
        let area = SVGBackend::with_string(&mut svg, (width * UNITS_PER_PIXEL, height * UNITS_PER_PIXEL));
        let area = area.into_drawing_area();
        let mut canvas = ChartBuilder::on(&area)
            .margin_top(6 * UNITS_PER_PIXEL)
            .margin_right(16 * UNITS_PER_PIXEL)
            .x_label_area_size(26 * UNITS_PER_PIXEL)
            .y_label_area_size(62 * UNITS_PER_PIXEL)
            .build_cartesian_2d(days, 0.0..self.top)?;
        canvas
            .configure_mesh()
            .disable_x_mesh()
            .y_labels(height as usize / 45)
            .set_all_tick_mark_size(4 * UNITS_PER_PIXEL)
            .axis_style(TRANSPARENT)
            .light_line_style(TRANSPARENT)
            .bold_line_style(Ink::Rule.colour())
            .label_style(Ink::Label.font())
            .x_label_formatter(&date)
            .y_label_formatter(&size)
            .draw()?;
        series(&mut canvas)?;
        drop((canvas, area));
        for ink in Ink::VARIANTS {
            for property in ["fill", "stroke"] {
                let colour = format!(r##"{property}="#0000{:02X}""##, ink.colour().2);
                svg = svg.replace(&colour, &format!(r#"class="{ink} {property}""#));
            }
        }
        Ok(svg.replace(r#" xmlns="http://www.w3.org/2000/svg""#, "").replace('\n', ""))
    }
}

/// A day, what is stored, and what would be without cleanup.
type Level = (NaiveDate, i64, i64);

/// What is stored, and would be without cleanup. `None` if nothing is measured or projected.
pub fn stored(days: &[Day], ahead: &[Point], screen: Screen) -> anyhow::Result<Option<String>> {
    let past = days.iter().filter_map(|day| Some((day.day, day.stored_bytes?, day.without_cleanup_bytes?)));
    let past: Vec<Level> = past.collect();
    let ahead = Vec::from_iter(
        ahead.iter().map(|point| (point.day, point.stored_bytes, point.without_cleanup_bytes)),
    );
    let (Some(first), Some(last)) = (past.first().or(ahead.first()), ahead.last().or(past.last())) else {
        return Ok(None);
    };
    let most = past.iter().chain(&ahead).map(|level| level.2).max().unwrap_or_default();
    let axes = Axes::new(first.0.min(last.0 - chrono::Days::new(6)), last.0, most);
    let lines = |levels: &[Level]| -> (Vec<_>, Vec<_>) {
        levels.iter().map(|&(day, stored, without)| (axes.at(day, stored), axes.at(day, without))).unzip()
    };
    let svg = axes.draw(screen, 320, |canvas| {
        let (stored, without) = lines(&[&past[..], &ahead[..]].concat());
        let gap = Vec::from_iter(without.into_iter().chain(stored.iter().rev().copied()));
        canvas.draw_series([Polygon::new(gap, Ink::Saved.colour())])?;
        canvas.draw_series(AreaSeries::new(stored, 0.0, Ink::StoredArea.colour()))?;
        if let Some(&(today, ..)) = ahead.first() {
            let (x, style) =
                (today.num_days_from_ce(), Ink::Label.font().pos(Pos::new(HPos::Left, VPos::Top)));
            canvas.draw_series([PathElement::new([(x, 0.0), (x, axes.top)], Ink::Today.colour())])?;
            let label = Text::new("Today", (5 * UNITS_PER_PIXEL as i32, 0), style);
            canvas.draw_series([EmptyElement::at((x, axes.top)) + label])?;
        }
        let ((stored, without), (stored_ahead, without_ahead)) = (lines(&past), lines(&ahead));
        let ends = [(without.last().copied(), Ink::Without), (stored.last().copied(), Ink::Stored)];
        let paths = [
            (without_ahead, Ink::WithoutAhead),
            (stored_ahead, Ink::StoredAhead),
            (without, Ink::Without),
            (stored, Ink::Stored),
        ];
        canvas.draw_series(paths.map(|(points, ink)| PathElement::new(points, ink.colour())))?;
        let dot = |(end, ink): (Option<_>, Ink)| {
            Some(Circle::new(end?, 4 * UNITS_PER_PIXEL, ink.colour().filled()))
        };
        canvas.draw_series(ends.into_iter().filter_map(dot))?;
        Ok(())
    });
    svg.map(Some)
}

/// A bar for each day's deleted bytes. `None` until there are two days to compare.
pub fn deleted(days: &[Day], screen: Screen) -> anyhow::Result<Option<String>> {
    let most = days.iter().map(|day| day.deleted.bytes_deleted).max().unwrap_or_default();
    let ([first, .., last], 1..) = (days, most) else { return Ok(None) };
    let axes = Axes::new(first.day, last.day + chrono::Days::new(1), most);
    let bar = |day: &Day| {
        let (x, top) = axes.at(day.day, day.deleted.bytes_deleted);
        let mut bar = Rectangle::new([(x, 0.0), (x + 1, top)], Ink::Bar.colour().filled());
        bar.set_margin(0, 0, 0, UNITS_PER_PIXEL);
        bar
    };
    axes.draw(screen, 170, |canvas| Ok(canvas.draw_series(days.iter().map(bar)).map(drop)?)).map(Some)
}
