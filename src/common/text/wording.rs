//! Counts, lists and suggestions in messages.

use std::fmt::Display;

use super::{clip, printable};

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

/// Cuts both to about `width` bytes. Long ones start shortly before their first difference, or they could look the same.
pub fn where_they_differ(one: &str, other: &str, width: usize) -> (String, String) {
    let common = one.bytes().zip(other.bytes()).take_while(|(a, b)| a == b).count();
    let fits = one.len().max(other.len()) <= width;
    let start = if fits || common < width / 2 { 0 } else { one.floor_char_boundary(common - width / 4) };
    let cut = |text: &str| format!("{}{}", if start > 0 { "..." } else { "" }, clip(&text[start..], width));
    (cut(one), cut(other))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_swap_is_a_near_miss_and_another_word_is_not() {
        assert_eq!(near_miss("mdoe", ["keep", "mode"]), Some("mode"));
        assert_eq!(near_miss("colour", ["keep", "mode"]), None);
    }
}
