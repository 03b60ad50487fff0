//! Wording for messages, and the one place where text from a cluster or a file is made safe to show.

use std::{borrow::Cow, error::Error, fmt::Display, time::Duration};

/// Whether a character could move a terminal's cursor, end a log line or reorder the text around it.
pub fn is_unsafe(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}')
}

/// Spells unsafe characters as `\uXXXX`, which is also how JSON and quoted YAML spell them.
pub fn printable(text: &str) -> Cow<'_, str> {
    escape(text, is_unsafe)
}

/// Spells the chosen characters, all of the basic plane, as `\uXXXX`.
pub fn escape(text: &str, chosen: impl Fn(char) -> bool) -> Cow<'_, str> {
    if !text.chars().any(&chosen) {
        return text.into();
    }
    text.chars().map(|c| if chosen(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() }).collect()
}

/// Shortens to at most `limit` bytes, and shows that it did.
pub fn clip(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.into();
    }
    format!("{}...", &text[..text.floor_char_boundary(limit.saturating_sub(3))])
}

/// "1 object", "2 objects".
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    match number.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        number => format!("{number} {noun}s"),
    }
}

/// "a, b, c and 4 more".
pub fn some_of<T: Display>(items: impl IntoIterator<Item = T>, limit: usize) -> String {
    let mut items = items.into_iter();
    let shown: Vec<String> = items.by_ref().take(limit).map(|item| item.to_string()).collect();
    let shown = printable(&shown.join(", ")).into_owned();
    match items.count() {
        0 if shown.is_empty() => "none".into(),
        0 => shown,
        rest => format!("{shown} and {rest} more"),
    }
}

/// The candidate that `typed` is most likely a slip for.
pub fn near_miss<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = clip(typed, 256).to_lowercase();
    let tolerance = (typed.len() / 3).clamp(1, 3);
    candidates
        .into_iter()
        .map(|candidate| (strsim::osa_distance(&typed, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= tolerance)
        .min()
        .map(|(_, candidate)| candidate)
}

/// Whether the server would take this as the name of a migration: a DNS subdomain.
pub fn is_object_name(name: &str) -> bool {
    let is_label = |label: &str| {
        let is_plain = label.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'));
        is_plain && !label.is_empty() && !label.starts_with('-') && !label.ends_with('-')
    };
    name.len() <= 253 && name.split('.').all(is_label)
}

/// Reads `90s`, `1h30m` or `30d`.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    text.parse::<jiff::Span>()
        .and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()))
        .and_then(Duration::try_from)
        .map_err(|_| format!("{text:?} is not a duration; write it like 90s, 1h30m or 30d"))
}

/// A duration in its largest fitting unit, as kubectl prints ages.
pub fn rough_duration(duration: Duration) -> String {
    match duration.as_secs() {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7200 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// The innermost cause of an error, which for network errors is the only part that says anything.
pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    let innermost = std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error);
    printable(innermost.to_string().lines().next().unwrap_or_default()).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terminal_escapes_and_line_breaks_are_spelled_out() {
        assert_eq!(printable("a\x1b[2J\n\u{9b}\u{202e}é"), "a\\u001b[2J\\u000a\\u009b\\u202eé");
    }

    #[test]
    fn clipping_respects_characters() {
        assert_eq!(clip("ééééé", 8), "éé...");
    }

    #[test]
    fn a_swap_is_a_near_miss_and_another_word_is_not() {
        assert_eq!(near_miss("mdoe", ["keep", "mode"]), Some("mode"));
        assert_eq!(near_miss("colour", ["keep", "mode"]), None);
    }

    #[test]
    fn durations_take_days_and_refuse_negatives() {
        assert_eq!(parse_duration("1d1h30m"), Ok(Duration::from_secs(91_800)));
        assert_eq!(parse_duration("0s"), Ok(Duration::ZERO));
        assert!(parse_duration("-1s").is_err());
        assert!(parse_duration("5").is_err());
    }
}
