use super::{Takeover::*, *};
use crate::ssa::{Entry, FieldSet, LAST_APPLIED, Operation::*, Path};

#[test]
fn each_tool_takes_its_own_choice_of_entries() {
    for (applier, manager, operation, owns_annotation, known, possible) in [
        ("kubectl", "anyone", Update, true, Some(Kubectl), Some(Kubectl)),
        ("kubectl", "kubectl-edit", Update, false, None, None),
        ("gitops", "kubectl-client-side-apply", Update, true, None, Some(Kubectl)),
        ("helm", "helm", Update, false, Some(Helm), Some(Helm)),
        ("helm", "kubectl-client-side-apply", Update, true, None, None),
        ("kustomize-controller", "kubectl", Apply, false, Some(Flux), Some(Flux)),
        ("kustomize-controller", "helm", Update, false, None, None),
        ("argocd-controller", "kubectl-client-side-apply", Update, false, Some(ArgoCd), Some(ArgoCd)),
        ("pulumi-kubernetes-1a2b", "before-first-apply", Update, false, Some(Pulumi), Some(Pulumi)),
    ] {
        let path = if owns_annotation { LAST_APPLIED.clone() } else { Path::of_fields(&["data"]) };
        let entry = Entry::new(manager, operation, "v1", FieldSet::from_iter([path]));
        let found = (Takeover::known(applier, &entry), Takeover::possible(applier, &entry));
        assert_eq!(found, (known, possible), "{applier} and {manager}");
    }
}
