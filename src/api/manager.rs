//! Field manager names, and the patterns that match them.

use crate::common::text::fits_wildcard;
use crate::tools::{is_shared_name, is_system_name};

/// A manager's name, in which `*` stands for any text.
#[derive(Clone, Copy, Debug)]
pub struct ManagerPattern<'a>(pub &'a str);

impl ManagerPattern<'_> {
    pub fn is_wildcard(self) -> bool {
        self.0.contains('*')
    }

    pub fn matches(self, name: &str) -> bool {
        let needs_its_exact_name = || is_shared_name(name) || is_system_name(name);
        fits_wildcard(self.0, name) && !(self.is_wildcard() && needs_its_exact_name())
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
