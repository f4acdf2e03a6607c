//! Charts of values that change in steps, as SVG that stands alone or inside a page.

use std::io;

use plotters::prelude::*;

/// These stand out on white and on black, and from each other for the colour-blind.
pub(crate) const COLOURS: [RGBColor; 8] = [
    RGBColor(0x2b, 0x83, 0xd6),
    RGBColor(0xe0, 0x63, 0x1c),
    RGBColor(0x00, 0x9e, 0x73),
    RGBColor(0xcc, 0x79, 0xa7),
    RGBColor(0xc9, 0x9a, 0x06),
    RGBColor(0x80, 0x80, 0x80),
    RGBColor(0x7b, 0x52, 0xd1),
    RGBColor(0x56, 0xc4, 0xe9),
];
pub(crate) const INK: RGBColor = RGBColor(0x70, 0x78, 0x82);

/// One line of a chart.
#[derive(Default)]
pub struct Series {
    /// The line's name in the legend, which a chart of one line does not have.
    pub name: String,
    /// Each value holds from its x until the next. They are in order of x, and none is negative.
    pub points: Vec<(f64, f64)>,
    /// The lower and upper edges of a band around the line, likewise, or nothing.
    pub band: [Vec<(f64, f64)>; 2],
}

/// Where values lie along an axis.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scale {
    /// Equal steps.
    Linear,
    /// Zero, and then a step for each power of ten from this one on.
    Decades(f64),
}

impl Scale {
    /// The scale that keeps the least of `values` apart from zero.
    pub(crate) fn fitting(values: impl Iterator<Item = f64>) -> Scale {
        let (least, greatest) = values
            .filter(|&value| value > 0.0)
            .fold((f64::MAX, 0.0), |(least, greatest), value| (value.min(least), value.max(greatest)));
        if greatest / least > 50.0 { Scale::Decades(least.log10().floor()) } else { Scale::Linear }
    }

    fn position(self, value: f64) -> f64 {
        match self {
            Scale::Decades(first) if value > 0.0 => value.log10() - first + 1.0,
            _ => value,
        }
    }

    fn label(self, position: f64) -> String {
        match self {
            Scale::Decades(first) if position > 0.0 => short(&10f64.powf(position + first - 1.0)),
            _ => short(&position),
        }
    }
}

/// A chart whose axes start at zero.
pub struct Chart {
    /// The heading above the chart.
    pub title: String,
    /// The unit of the horizontal axis.
    pub x_label: String,
    /// The scale of the horizontal axis.
    pub x_scale: Scale,
    /// The lines.
    pub series: Vec<Series>,
}

/// A number on an axis, as in `0.25`, `30` or `1.5M`.
fn short(value: &f64) -> String {
    let (scale, suffix) = [(1e9, "G"), (1e6, "M"), (1e3, "k")]
        .into_iter()
        .find(|(scale, _)| value >= scale)
        .unwrap_or((1.0, ""));
    let rounded: f64 = format!("{:.2e}", value / scale).parse().unwrap_or_default();
    format!("{}{suffix}", format!("{rounded:?}").trim_end_matches(".0"))
}

/// The corners of the line through `points`, up to `end`. Steps within one pixel of `width` are joined.
fn steps(points: &[(f64, f64)], end: f64, width: u32) -> Vec<(f64, f64)> {
    let (mut corners, pixel) = (Vec::<(f64, f64)>::new(), |x: f64| (x / end * f64::from(width)) as u32);
    for run in points.chunk_by(|a, b| pixel(a.0) == pixel(b.0)) {
        let (x, y) = run[run.len() - 1];
        corners.extend([(x, corners.last().map_or(run[0].1, |last| last.1)), (x, y)]);
    }
    corners.extend(corners.last().map(|last| (end, last.1)));
    corners
}

impl Chart {
    /// The chart as an `svg` element of `size` pixels, on no background. All text in it is escaped.
    pub fn svg(&self, size: (u32, u32)) -> io::Result<String> {
        let mut svg = String::new();
        self.draw(&SVGBackend::with_string(&mut svg, size).into_drawing_area()).map_err(io::Error::other)?;
        Ok(svg)
    }

    fn draw(
        &self,
        area: &DrawingArea<SVGBackend, plotters::coord::Shift>,
    ) -> Result<(), DrawingAreaErrorKind<io::Error>> {
        let points = || self.series.iter().flat_map(|series| series.points.iter().chain(&series.band[1]));
        let [right, top] = [
            points().map(|point| self.x_scale.position(point.0)).fold(0.0, f64::max),
            points().map(|point| point.1).fold(0.0, f64::max),
        ]
        .map(|greatest| if greatest > 0.0 { greatest.clamp(1e-18, 1e18) } else { 1.0 });
        let room = area.dim_in_pixel().0 as usize / 45;
        let (right, x_labels) = match self.x_scale {
            Scale::Linear => (right, room),
            Scale::Decades(_) => (right.ceil(), room.min(right.ceil() as usize + 1)),
        };
        // A count has no marks between its whole numbers.
        let y_labels =
            if points().all(|point| point.1.fract() == 0.0) { top.min(5.0) as usize + 1 } else { 6 };
        let font = |size: u32| ("sans-serif", size).into_font().color(&INK);
        let mut chart = ChartBuilder::on(area)
            .caption(crate::printable(&self.title), font(17))
            .margin(6)
            .margin_right(18)
            .x_label_area_size(36)
            .y_label_area_size(40)
            .build_cartesian_2d(0.0..right, 0.0..top * 1.05)?;
        (chart
            .configure_mesh()
            .x_desc(&self.x_label)
            .x_labels(x_labels)
            .y_labels(y_labels)
            .max_light_lines(0))
        .x_label_formatter(&|&x| self.x_scale.label(x))
        .y_label_formatter(&short)
        .label_style(font(14))
        .axis_style(INK)
        .bold_line_style(INK.mix(0.15))
        .draw()?;
        for (series, colour) in self.series.iter().zip(COLOURS.iter().cycle()) {
            let style = colour.stroke_width(2);
            let corners = |points: &[(f64, f64)]| {
                let placed = points
                    .iter()
                    .map(|(x, y)| (self.x_scale.position(*x).clamp(0.0, right), y.clamp(0.0, top)));
                steps(&Vec::from_iter(placed), right, area.dim_in_pixel().0)
            };
            let outline = Vec::from_iter(
                corners(&series.band[0]).into_iter().chain(corners(&series.band[1]).into_iter().rev()),
            );
            chart.draw_series((!outline.is_empty()).then(|| Polygon::new(outline, colour.mix(0.13))))?;
            (chart.draw_series(LineSeries::new(corners(&series.points), style))?)
                .label(crate::printable(&series.name))
                .legend(move |(x, y)| PathElement::new([(x, y), (x + 18, y)], style));
        }
        // The legend takes the upper left corner if no line rises into it.
        let rises_early = points().any(|&(x, y)| self.x_scale.position(x) < right / 4.0 && y > top / 2.0);
        let corner =
            if rises_early { SeriesLabelPosition::LowerRight } else { SeriesLabelPosition::UpperLeft };
        if self.series.len() > 1 {
            chart.configure_series_labels().position(corner).label_font(font(15)).draw()?;
        }
        area.present()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_holds_each_value_until_the_next() {
        let corners = [(0.0, 0.0), (0.0, 0.0), (2.01, 0.0), (2.01, 5.0), (4.0, 5.0)];
        assert_eq!(steps(&[(0.0, 0.0), (2.0, 1.0), (2.01, 5.0)], 4.0, 100), corners);
        assert_eq!(
            [0.0, 0.1 + 0.2, 100.0, 1500.0, 2e6, 1e-9].map(|value| short(&value)),
            ["0", "0.3", "100", "1.5k", "2M", "1e-9"]
        );
    }

    #[test]
    fn values_far_apart_get_a_step_for_each_power_of_ten() {
        assert_eq!(Scale::fitting([0.0, 2.0, 90.0].into_iter()), Scale::Linear);
        let scale = Scale::fitting([0.0, 0.2, 500.0].into_iter());
        assert_eq!([0.0, 0.1, 1000.0].map(|value| scale.position(value)), [0.0, 1.0, 5.0]);
        assert_eq!([0.0, 1.0, 5.0].map(|position| scale.label(position)), ["0", "0.1", "1k"]);
    }

    #[test]
    fn any_values_and_names_can_be_drawn() {
        for points in
            [vec![], vec![(0.0, 0.0)], vec![(1e-300, 1e-300)], vec![(-1.0, 1.0), (f64::MAX, f64::MAX)]]
        {
            let series = ["<b>", "\x1b"]
                .map(|name| Series {
                    name: name.into(),
                    points: points.clone(),
                    band: [points.clone(), points.clone()],
                })
                .into();
            let svg = Chart {
                title: "a & b".into(),
                x_label: "x".into(),
                x_scale: Scale::fitting(points.iter().map(|point| point.0)),
                series,
            }
            .svg((300, 200))
            .unwrap();
            assert!(svg.contains("a &amp; b") && svg.contains("&lt;b&gt;") && !svg.contains('\x1b'), "{svg}");
        }
    }
}
