//! Names in which `*` stands for any text.

pub fn fits_wildcard(pattern: &str, name: &str) -> bool {
    let Some((prefix, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, suffix) = rest.rsplit_once('*').unwrap_or(("", rest));
    let Some(inner) = name.strip_prefix(prefix).and_then(|inner| inner.strip_suffix(suffix)) else { return false };
    middle.split('*').try_fold(inner, |rest, part| Some(rest.split_once(part)?.1)).is_some()
}
