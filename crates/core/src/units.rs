//! Durations and sizes as people write them.

use std::time::Duration;

const TIME: [(&str, u64); 5] = [("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", 1000), ("ms", 1)];
const SIZE: [(&str, u64); 7] = [
    ("GiB", 1 << 30),
    ("MiB", 1 << 20),
    ("KiB", 1 << 10),
    ("B", 1),
    ("GB", 1_000_000_000),
    ("MB", 1_000_000),
    ("kB", 1000),
];

/// Reads `300ms`, `1.5s`, `5m`, `12h` or `2d`.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    if text.trim_end().ends_with('M') {
        return Err(format!("`{text}` could be minutes or months: write 6m for minutes, or 180d for days"));
    }
    parse(text, &TIME)
        .map(Duration::from_millis)
        .ok_or_else(|| format!("`{text}` is not a duration: write a number and ms, s, m, h or d, as in 30s"))
}

/// Reads `64MiB`, `500kB` and the like, as bytes.
pub fn parse_size(text: &str) -> Result<u64, String> {
    parse(text, &SIZE)
        .ok_or_else(|| format!("`{text}` is not a size: write a number and B, KiB, MiB or GiB, as in 64MiB"))
}

/// A duration in its largest unit, to one decimal.
pub fn show_duration(duration: Duration) -> String {
    show(u64::try_from(duration.as_millis()).unwrap_or(u64::MAX), &TIME)
}

/// A size in its largest binary unit, to one decimal.
pub fn show_size(bytes: u64) -> String {
    show(bytes, &SIZE[..4])
}

fn parse(text: &str, units: &[(&str, u64)]) -> Option<u64> {
    let (number, unit) = text.trim().split_at(text.trim().find(char::is_alphabetic)?);
    let (_, scale) = units.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit))?;
    let amount = number.trim().parse::<f64>().ok()? * *scale as f64;
    (0.0..1e15).contains(&amount).then_some(amount.round() as u64)
}

fn show(amount: u64, units: &[(&str, u64)]) -> String {
    let (unit, scale) = units.iter().find(|(_, scale)| amount >= *scale).unwrap_or(&units[units.len() - 1]);
    format!("{}{unit}", (amount as f64 / *scale as f64 * 10.0).round() / 10.0)
}

/// Stores a duration as the text that people write, for `#[serde(with)]`.
pub mod duration {
    use std::time::Duration;

    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(duration: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{}ms", duration.as_millis()))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
        super::parse_duration(&String::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}

/// Stores a size as the text that people write, for `#[serde(with)]`.
pub mod size {
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(bytes: &usize, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{bytes}B"))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<usize, D::Error> {
        let bytes = super::parse_size(&String::deserialize(deserializer)?).map_err(D::Error::custom)?;
        usize::try_from(bytes).map_err(D::Error::custom)
    }
}
