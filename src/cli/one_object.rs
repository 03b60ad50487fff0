//! The objects that a command is given as KIND/NAME.

use std::sync::Arc;

use super::{Error, args::ChosenArgs};
use crate::{
    api::Pattern,
    audit::PastedPath,
    cluster::{ApiError, Cluster, Reader, Resource},
    common::text::some_of,
    drivers::reader,
    object::{Chosen, GroupKind, Object, ObjectKey},
    sources::DumpedObject,
    ssa::KindModel,
};

/// With no cluster there is no discovery to ask for these.
const SHORT_NAMES: [(&str, &str); 14] = [
    ("cj", "cronjob"),
    ("cm", "configmap"),
    ("deploy", "deployment"),
    ("ds", "daemonset"),
    ("hpa", "horizontalpodautoscaler"),
    ("ing", "ingress"),
    ("netpol", "networkpolicy"),
    ("ns", "namespace"),
    ("pdb", "poddisruptionbudget"),
    ("pvc", "persistentvolumeclaim"),
    ("rs", "replicaset"),
    ("sa", "serviceaccount"),
    ("sts", "statefulset"),
    ("svc", "service"),
];

pub async fn locate(
    reader: &Reader,
    (kind, name): (&str, &str),
    namespace: Option<&str>,
) -> Result<(Arc<Resource>, ObjectKey), Error> {
    let resource = reader.resource(reader.discovery.by_name(kind)?).await;
    let namespace = if resource.namespaced { namespace.unwrap_or(reader.cluster.default_namespace()) } else { "" };
    let key = ObjectKey::new(namespace, name);
    Ok((resource, key))
}

/// Resolves the arguments KIND/NAME and -n.
pub async fn chosen(cluster: &Cluster, args: &ChosenArgs) -> Result<Chosen, Error> {
    let mut chosen = Chosen { namespace: args.namespace.clone(), objects: Vec::new() };
    if !args.objects.is_empty() {
        let discovery = reader(cluster).await?.discovery;
        let namespace = args.namespace.as_deref().unwrap_or(cluster.default_namespace());
        for (kind, name) in &args.objects {
            let kind = discovery.by_name(kind)?;
            chosen.objects.push((kind.id.clone(), ObjectKey::new(if kind.namespaced { namespace } else { "" }, name)));
        }
    }
    Ok(chosen)
}

pub fn read_error(resource: &Resource, key: &ObjectKey, error: ApiError) -> Error {
    match error {
        ApiError::NotFound if resource.namespaced => Error::FindObject(resource.group_kind(), key.clone()),
        error => Error::ReadObject(resource.group_kind(), key.clone(), error),
    }
}

/// With no namespace given, the name must be unique in the dump.
pub fn find_in(
    dump: Vec<DumpedObject>,
    (kind, name): (&str, &str),
    namespace: Option<&str>,
) -> Result<DumpedObject, Error> {
    let describe =
        |objects: &[DumpedObject]| some_of(objects.iter().map(|one| format!("{} {}", one.kind, one.metadata.key())), 6);
    let (mut found, others): (Vec<_>, Vec<_>) =
        dump.into_iter().partition(|DumpedObject { kind: id, metadata, .. }| {
            let is_there =
                metadata.namespace.is_empty() || namespace.is_none_or(|namespace| namespace == metadata.namespace);
            metadata.name == name && is_there && answers_to(id, &kind.to_lowercase())
        });
    match found.len() {
        0 => Err(Error::FindInDump(format!("no {kind}/{name}, but {}", describe(&others)))),
        1 => Ok(found.remove(0)),
        _ => Err(Error::FindInDump(format!("{}; choose one with -n, or as KIND.GROUP/NAME", describe(&found)))),
    }
}

fn answers_to(id: &GroupKind, typed: &str) -> bool {
    let (typed, group) = typed.split_once('.').unwrap_or((typed, &id.group));
    let kind = id.kind.to_lowercase();
    let plurals = [format!("{kind}s"), format!("{kind}es"), format!("{}ies", kind.trim_end_matches('y'))];
    group == id.group
        && (typed == kind || plurals.iter().any(|plural| plural == typed) || SHORT_NAMES.contains(&(typed, &kind)))
}

pub fn paths(pasted: &[PastedPath], kind: &KindModel, object: &Object) -> Result<Vec<Pattern>, Error> {
    pasted.iter().map(|path| path.resolve(kind, object).map_err(Error::ReadPath)).collect()
}

/// Whether two arguments are KIND NAME, as kubectl takes them, and not two kinds.
pub async fn is_kind_and_name(
    reader: &Reader,
    (kind, name): (&str, &str),
    namespace: Option<&str>,
) -> Result<bool, Error> {
    let Err(no_kind) = reader.discovery.by_name_or_category(name) else { return Ok(false) };
    let (resource, key) = locate(reader, (kind, name), namespace).await?;
    match reader.read(&resource, &key).await {
        Err(ApiError::NotFound) => Err(Error::FindKindOrObject(no_kind.into(), resource.group_kind(), key)),
        _ => Ok(true),
    }
}
