//! Schedule phrases and units: what is read prints as a phrase that means the same, and its firings go forward.
#![no_main]

use jiff::Timestamp;
use jiff::tz::TimeZone;
use promptscript_core::schedule::Schedule;
use promptscript_core::units;

libfuzzer_sys::fuzz_target!(|phrase: &str| {
    _ = (units::parse_duration(phrase).map(units::show_duration), units::parse_size(phrase));
    let Ok(schedule) = Schedule::parse(phrase) else { return };
    let again = Schedule::parse(&schedule.to_string()).expect("it can be read again");
    let zone = TimeZone::get("Australia/Lord_Howe").unwrap_or(TimeZone::UTC);
    let mut after = Timestamp::from_second(1_900_000_000).unwrap();
    for _ in 0..3 {
        let next = schedule.next_after(after, &zone);
        assert_eq!(next, again.next_after(after, &zone));
        let Some(next) = next else { return };
        assert!(next > after);
        after = next;
    }
});
