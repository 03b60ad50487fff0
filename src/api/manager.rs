//! Field manager names, and the patterns that match them.

use crate::tools::{is_shared_name, is_system_name};

/// A manager's name, in which `*` stands for any text.
#[derive(Clone, Copy, Debug)]
pub struct ManagerPattern<'a>(pub &'a str);

impl ManagerPattern<'_> {
    pub fn is_wildcard(self) -> bool {
        self.0.contains('*')
    }

    pub fn matches(self, name: &str) -> bool {
        let Some((prefix, rest)) = self.0.split_once('*') else { return self.0 == name };
        let (middle, suffix) = rest.rsplit_once('*').unwrap_or(("", rest));
        let inner = name.strip_prefix(prefix).and_then(|inner| inner.strip_suffix(suffix));
        let found =
            inner.and_then(|inner| middle.split('*').try_fold(inner, |rest, part| Some(rest.split_once(part)?.1)));
        found.is_some() && !is_shared_name(name) && !is_system_name(name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wildcards_match_any_text_but_never_a_reserved_name() {
        for (pattern, name, expected) in [
            ("kubectl", "kubectl-edit", false),
            ("Helm", "helm", false),
            ("kubectl-*", "kubectl-edit", true),
            ("a*b*c*d", "a-c-b-c-d", true),
            ("a*b*c*d", "a-c-b-d", false),
            ("ab*ba", "aba", false),
            ("kubectl-*", "kubectl-last-applied", false),
            ("*", "Go-http-client", false),
            ("Go-http-client", "Go-http-client", true),
        ] {
            assert_eq!(ManagerPattern(pattern).matches(name), expected, "{pattern} on {name}");
        }
    }
}
