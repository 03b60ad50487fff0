//! Slips by which a migration would reach further than its author meant.

use serde_json::Value;

use super::{ALL_NAMESPACES, InvalidSpec, Spec};

/// The fields that set a limit, at any depth of a spec. A template that has nothing to put there leaves a null, and to
/// read that as "left out" would lift the limit.
pub(super) const LIMITS: [&str; 16] = [
    "allowOverwrites",
    "allowRemovals",
    "editsBefore",
    "inventories",
    "labelSelector",
    "manifests",
    "matchExpressions",
    MATCH_LABELS,
    "maxObjects",
    "mode",
    "names",
    "namespaceSelector",
    "namespaces",
    "paths",
    "targetManager",
    "targets",
];

/// Each of its labels is a limit too.
pub(super) const MATCH_LABELS: &str = "matchLabels";

/// `written` is what the author wrote at `field`, such as `spec`, and `stored` what is there now. A limit that has been
/// set since is no slip any more. `mode` always has a value, so that tells nothing.
pub fn refuse_null_limits(written: &Value, stored: &Value, field: &str) -> Result<(), InvalidSpec> {
    for (position, item) in written.as_array().into_iter().flatten().enumerate() {
        refuse_null_limits(item, &stored[position], &format!("{field}[{position}]"))?;
    }
    let has_labels = field.ends_with(MATCH_LABELS);
    for (name, inner) in written.as_object().into_iter().flatten() {
        let field = format!("{field}.{name}");
        let is_limit = has_labels || LIMITS.contains(&name.as_str());
        let is_unset = stored[name].is_null() || name == "mode";
        if inner.is_null() && is_limit && is_unset {
            let problem = "is null, as when a template has nothing to put there, and would set no limit; give it a \
                           value, or take the line out if you mean that";
            return Err(InvalidSpec::new(&field, problem));
        }
        refuse_null_limits(inner, &stored[name], &field)?;
    }
    Ok(())
}

impl Spec {
    /// Whether nothing in it narrows the namespaces.
    pub fn covers_all_namespaces(&self) -> bool {
        let has_selector = self.namespace_selector.as_ref().is_some_and(|selector| !selector.is_empty());
        let is_by_manifests = self.manifests.as_ref().is_some_and(|sources| {
            let mut releases = sources.iter().filter_map(|source| source.helm_release.as_ref());
            !releases.any(|release| release.namespace == ALL_NAMESPACES)
        });
        self.namespaces.is_none() && !has_selector && !is_by_manifests && self.inventories.is_none()
    }

    /// `document` is the whole migration as its author wrote it.
    pub fn refuse_own_namespace(&self, document: &Value) -> Result<(), InvalidSpec> {
        let has_namespace = document["metadata"]["namespace"].as_str().is_some_and(|name| !name.is_empty());
        if has_namespace && self.covers_all_namespaces() {
            let problem = "a migration has no namespace, so this one would cover all of them; list the namespace in \
                           spec.namespaces, or take the line out if you mean all";
            return Err(InvalidSpec::new("metadata.namespace", problem));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(extra: &Value) -> Result<Spec, InvalidSpec> {
        let mut spec = json!({"targets": [{"kind": "ConfigMap"}], "legacyManagers": [{"name": "old"}]});
        spec.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
        Spec::read(spec)
    }

    #[test]
    fn a_null_is_refused_where_it_would_lift_a_limit() {
        for (extra, refused) in [
            (json!({"namespaces": null}), Some("spec.namespaces")),
            (json!({"allowRemovals": null}), Some("spec.allowRemovals")),
            (json!({"mode": null}), Some("spec.mode")),
            (json!({"targets": [{"kind": "ConfigMap", "names": null}]}), Some("spec.targets[0].names")),
            (json!({"namespaceSelector": {"matchLabels": null}}), Some("spec.namespaceSelector.matchLabels")),
            (
                json!({"namespaceSelector": {"matchLabels": {"team": null}}}),
                Some("spec.namespaceSelector.matchLabels.team"),
            ),
            (json!({"namespaceSelector": {"matchExpressions": null}}), Some("spec.namespaceSelector.matchExpressions")),
            (json!({"targetManager": null}), Some("spec.targetManager")),
            (json!({"keep": null, "accept": null, "backup": null}), None),
        ] {
            assert_eq!(read(&extra).err().map(|error| error.field).as_deref(), refused, "{extra}");
        }
    }

    #[test]
    fn a_namespace_of_its_own_is_refused_unless_the_spec_narrows() {
        let releases = |namespace| json!({"manifests": [{"helmRelease": {"namespace": namespace, "name": "*"}}]});
        for (extra, is_refused) in [
            (json!({}), true),
            (json!({"namespaceSelector": {}}), true),
            (releases("*"), true),
            (releases("mine"), false),
            (json!({"namespaces": ["mine"]}), false),
            (json!({"namespaceSelector": {"matchLabels": {"team": "a"}}}), false),
        ] {
            let result = read(&extra).unwrap().refuse_own_namespace(&json!({"metadata": {"namespace": "mine"}}));
            assert_eq!(result.is_err(), is_refused, "{extra}");
        }
    }
}
