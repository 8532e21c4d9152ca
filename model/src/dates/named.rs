//! OpenSearch's named date formats.

use super::Format;
use super::pattern::{Style, compile};
use crate::json::Result;

const ISO_READ: &str = "uuuu[-MM[-dd]]['T'[HH[:mm[:ss[.SSS]]][XXX]]]";
const ISO_PRINT: &str = "uuuu-MM-dd'T'HH:mm:ss.SSSXXX";

/// The format called `name`, if there is one.
pub(super) fn find(name: &str) -> Option<Result<Format>> {
    let epoch = |unit_micros| Some(Ok(Format::Epoch { unit_micros }));
    let (name, style) = match name.strip_prefix("strict_") {
        Some(name) => (name, Style::Strict),
        None if name.starts_with("basic_") || name == "iso8601" => (name, Style::Strict),
        None => (name, Style::Lenient),
    };
    match name {
        "epoch_second" => epoch(1_000_000),
        "epoch_millis" => epoch(1_000),
        "epoch_micros" => epoch(1),
        "date_optional_time" | "date_optional_time_nanos" | "iso8601" | "rfc3339_lenient" => {
            Some(iso(style))
        }
        // It prints in UTC whatever the zone.
        "basic_date" => Some(compile("uuuuMMdd", style).map(Format::UtcPattern)),
        _ => Some(compile(&pattern_of(name)?, style).map(Format::Pattern)),
    }
}

fn iso(style: Style) -> Result<Format> {
    Ok(Format::Iso { read: compile(ISO_READ, style)?, print: compile(ISO_PRINT, style)? })
}

/// Most names are a day and a time of day. `basic_` drops the separators.
fn pattern_of(name: &str) -> Option<String> {
    if let Some(name) = name.strip_prefix("basic_") {
        let basic = pattern_of(name)?.replace(['-', ':'], "");
        let zone = if name.starts_with("week") { "X" } else { "XXX" };
        return Some(basic.replace("XXX", zone));
    }
    let day = |name| match name {
        "year" => Some("uuuu"),
        "year_month" => Some("uuuu-MM"),
        "date" | "year_month_day" => Some("uuuu-MM-dd"),
        "ordinal_date" => Some("uuuu-DDD"),
        "weekyear" | "week_year" => Some("YYYY"),
        "weekyear_week" => Some("YYYY-'W'ww"),
        "week_date" | "weekyear_week_day" => Some("YYYY-'W'ww-e"),
        _ => None,
    };
    let time = |name| match name {
        "hour" => Some("HH"),
        "hour_minute" => Some("HH:mm"),
        "hour_minute_second" => Some("HH:mm:ss"),
        "hour_minute_second_millis" | "hour_minute_second_fraction" => Some("HH:mm:ss.SSS"),
        "time" => Some("HH:mm:ss[.SSS]XXX"),
        "time_no_millis" => Some("HH:mm:ssXXX"),
        _ => None,
    };
    let both = name.match_indices('_').find_map(|(at, _)| {
        let day = day(&name[..at]).or((&name[..at] == "t").then_some(""))?;
        Some(format!("{day}'T'{}", time(&name[at + 1..])?))
    });
    day(name).or(time(name)).map(String::from).or(both)
}
