//! A written time and a zone.

#![no_main]

use chrono::Datelike;
use chrono_tz::TZ_VARIANTS;
use offcut_rules::time::{DateOrder, TimeFormat, parse_time};

libfuzzer_sys::fuzz_target!(|input: (u16, &str)| {
    let (zone, text) = input;
    let zone = TZ_VARIANTS[usize::from(zone) % TZ_VARIANTS.len()];
    let read = |text: &str, order| parse_time(text, TimeFormat { zone, order }).ok();
    let unordered = read(text, None);
    let ordered = [DateOrder::DayFirst, DateOrder::MonthFirst].map(|order| read(text, Some(order)));
    // A time that is accepted with no order given has one meaning only.
    assert!(unordered.is_none() || ordered.contains(&unordered));
    assert!(unordered.is_none() || ordered.iter().all(|time| time.is_none() || *time == unordered));
    assert_eq!(read(&format!(" {text}\r\n"), None), unordered);
    for time in ordered.into_iter().flatten() {
        assert!((1990..=2199).contains(&time.year()));
        assert_eq!(read(&time.to_rfc3339(), None), Some(time));
    }
});
