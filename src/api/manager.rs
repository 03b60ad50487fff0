//! Field manager names, and the patterns that match them.

/// The field manager of everything that this program writes, but for restored values.
pub const OWN_MANAGER: &str = "ssa-migrator";
pub const RESTORE_MANAGER: &str = "ssa-migrator-restore";

pub const ARGO_CD: &str = "argocd-controller";
pub const BEFORE_FIRST_APPLY: &str = "before-first-apply";
pub const CLIENT_SIDE_APPLY: &str = "kubectl-client-side-apply";
pub const FLUX: &str = "kustomize-controller";
pub const HELM: &str = "helm";

/// Each of these stands for unrelated writers.
pub(super) const SHARED_NAMES: [&str; 6] =
    [BEFORE_FIRST_APPLY, "ancient-changes", "Go-http-client", "manager", "unknown", "node-fetch"];

/// Kubernetes' own writers and ours, and the placeholders that kubectl and Flux park fields under.
const SYSTEM_NAMES: [&str; 8] = [
    "kube-apiserver",
    "kube-controller-manager",
    "kube-scheduler",
    "kubelet",
    "kubectl-last-applied",
    "flux-client-side-apply",
    OWN_MANAGER,
    RESTORE_MANAGER,
];

pub fn is_shared_name(name: &str) -> bool {
    SHARED_NAMES.contains(&name)
}

pub fn is_system_name(name: &str) -> bool {
    SYSTEM_NAMES.contains(&name)
}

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
