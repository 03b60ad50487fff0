//! What a request needs from RBAC, and the rule that would grant it.

use super::Collection;

#[derive(Clone, Copy)]
pub(super) struct Permission<'a> {
    pub verb: &'a str,
    pub group: &'a str,
    pub resource: &'a str,
    pub subresource: Option<&'a str>,
    pub namespace: Option<&'a str>,
}

impl<'a> Permission<'a> {
    pub fn on(collection: &'a Collection, verb: &'a str) -> Self {
        let namespace = collection.namespace.as_deref();
        Self { verb, group: collection.group(), resource: &collection.plural, subresource: None, namespace }
    }

    /// Whether it is for a list, a watch, or a question about the server's kinds.
    pub fn is_for_a_bulk_read(&self) -> bool {
        ["list", "watch"].contains(&self.verb) || self.resource.starts_with('/')
    }

    pub fn advice(&self) -> String {
        let Self { verb, group, resource, subresource, namespace } = self;
        if resource.starts_with('/') {
            return format!("forbidden; add the RBAC rule {{nonResourceURLs: [\"{resource}\"], verbs: [\"get\"]}}");
        }
        let resource = subresource.map_or_else(|| resource.to_string(), |part| format!("{resource}/{part}"));
        let verbs = match *verb {
            "list" | "watch" => r#""get", "list", "watch""#.into(),
            "create and patch" => r#""create", "patch""#.into(),
            _ => format!("{verb:?}"),
        };
        let role =
            namespace.map_or("a ClusterRole".into(), |namespace| format!("a ClusterRole, or a Role in {namespace}"));
        format!(
            "forbidden to {verb}; add the RBAC rule {{apiGroups: [{group:?}], resources: [{resource:?}], verbs: [{verbs}]}} to {role}"
        )
    }
}
