//! Date formats, dates, date math, zones and durations. An input is a format, a date and a zone,
//! a line each.

#![no_main]

use tiebreak_model::dates::{DateFormat, Fill, parse_duration_millis, parse_zone};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut lines = std::str::from_utf8(input).unwrap_or_default().split('\n');
    let [format, date, zone] = std::array::from_fn(|_| lines.next().unwrap_or_default());
    let format = DateFormat::new(format).unwrap_or_default();
    let zone = parse_zone(zone).or_else(|| parse_zone("UTC")).unwrap();
    parse_duration_millis(date);
    for fill in [Fill::Down, Fill::Up] {
        if let Ok(millis) = format.parse_math(date, 1_700_000_000_000, &zone, fill) {
            format.print(millis, &zone);
        }
    }
    // Any long can be a bucket key.
    if let Ok(millis) = date.parse() {
        format.print(millis, &zone);
    }
});
