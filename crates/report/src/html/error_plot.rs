//! The plot of a function's error around the call of a finding.

use std::io;

use brink_campaign::{ErrorProfile, Finding, PlotWindow};
use plotters::prelude::*;

use crate::chart::{COLOURS, INK};

const SIZE: (u32, u32) = (520, 240);

/// The value this `share` of the way across `window`, with as few digits as put it in the right place.
fn label(window: &PlotWindow, share: f64) -> String {
    let value = window.value(share);
    let rounded = (0..17).filter_map(|decimals| format!("{value:.decimals$e}").parse::<f64>().ok());
    let short = [0.0].into_iter().chain(rounded).find(|&it| (window.share(it) - share).abs() < 0.01);
    format!("{:?}", short.unwrap_or(value)).trim_end_matches(".0").into()
}

/// Draws a dot for each of `points`, which have an argument and the digits that are lost there. The first is the call's.
fn draw(
    svg: &mut String,
    argument: &str,
    window: &PlotWindow,
    points: &[(f64, f64)],
    digits: f64,
) -> Result<(), DrawingAreaErrorKind<io::Error>> {
    let (area, font) = (SVGBackend::with_string(svg, SIZE).into_drawing_area(), |size: u32| {
        ("sans-serif", size).into_font().color(&INK)
    });
    let has_range = window.failing[0] < window.failing[1];
    let mut chart = ChartBuilder::on(&area)
        .caption(if has_range { "Digits lost; the failing range is shaded" } else { "Digits lost" }, font(17))
        .margin(6)
        .margin_right(70)
        .x_label_area_size(36)
        .y_label_area_size(64)
        .build_cartesian_2d(0.0..1.0, 0.0..digits * 1.05)?;
    (chart.configure_mesh().x_desc(crate::printable(argument)).x_labels(3).y_labels(5).max_light_lines(0))
        .x_label_formatter(&|&share| label(window, share))
        .y_label_formatter(&|lost| format!("{lost:.0}"))
        .label_style(font(14))
        .axis_style(INK)
        .bold_line_style(INK.mix(0.15))
        .draw()?;
    let [from, to] = window.failing.map(|value| window.share(value).clamp(0.0, 1.0));
    chart.draw_series([Rectangle::new([(from, 0.0), (to, digits * 1.05)], COLOURS[1].mix(0.15).filled())])?;
    let dot = |(index, &(value, lost)): (usize, &(f64, f64))| {
        let (share, (radius, colour)) =
            (window.share(value), if index == 0 { (4, COLOURS[1]) } else { (2, COLOURS[0]) });
        (-0.001..=1.001).contains(&share).then(|| Circle::new((share, lost), radius, colour.filled()))
    };
    chart.draw_series(points.iter().enumerate().rev().filter_map(dot))?;
    area.present()
}

/// The digits that are lost as an argument of the finding's call moves, as SVG, if they have been measured.
pub(super) fn svg(finding: &Finding) -> Option<String> {
    let loss = finding.inaccuracy.as_ref()?;
    let (ErrorProfile { argument, at, points }, digits) =
        (loss.profile.as_ref()?, f64::from(loss.digits.max(1)));
    let around = points.iter().map(|&[value, error]| (value, (digits + error.log10()).clamp(0.0, digits)));
    let points = Vec::from_iter([(*at, f64::from(loss.digits_lost))].into_iter().chain(around));
    let (window, mut svg) = (PlotWindow::of(argument, *at, &finding.failing_ranges), String::new());
    draw(&mut svg, argument, &window, &points, digits).ok()?;
    Some(svg)
}

#[test]
fn the_axis_has_short_arguments_on_both_sides_of_the_failing_range() {
    let labels = |from: &str, to: &str| {
        let range = brink_campaign::FailingRange { argument: "x".into(), from: from.into(), to: to.into() };
        let window = PlotWindow::of("x", from.parse().unwrap(), &[range]);
        [0.0, 0.5, 1.0].map(|share| label(&window, share)).join(" ")
    };
    assert_eq!(labels("0.999999", "1.000001"), "0.999995 1 1.000005");
    assert_eq!(labels("-1e-13", "1e-13"), "-5e-13 0 5e-13");
    assert_eq!(labels("1e20", "1e28"), "1e18 1e24 1e30");
    assert_eq!(labels("-1e28", "-1e20"), "-1e30 -1e24 -1e18");
    assert_eq!(labels("-inf", "inf"), "-1e307 0 1e307");
}
