//! `audit --manifests`: what the apply of each manifest runs into.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    sync::Arc,
};

use futures::{StreamExt, stream};
use serde::Serialize;

use super::{Skipped, applies_table, comment, note_skipped, print_suggestions};
use crate::{
    audit::{Diagnosis, LiveObjects, NextStep, diagnose, fewest_migrations},
    cli::{
        Error,
        args::{AuditArgs, Format},
        one_object::{RETRIES, discover},
        output,
    },
    cluster::{ApiError, Catalog, Cluster, Connection, Discovery, Resource, with_retries},
    common::{
        check::Check,
        text::{count, some_of},
    },
    object::{GroupKind, ObjectKey},
    probe::Manifests,
    sources,
};

const OBJECTS_AT_ONCE: usize = 8;

/// A public format.
#[derive(Default, Serialize)]
pub struct ManifestAudit {
    pub objects: Vec<Diagnosed>,
    /// Manifests with no live object.
    pub absent: Vec<String>,
    pub skipped: Vec<Skipped>,
    #[serde(skip)]
    live: LiveObjects,
}

#[derive(Serialize)]
pub struct Diagnosed {
    #[serde(flatten)]
    pub id: GroupKind,
    namespace: Option<String>,
    name: String,
    #[serde(flatten)]
    pub diagnosis: Diagnosis,
}

/// The names of the manifests, by kind and namespace.
type Wanted<'a> = BTreeMap<&'a GroupKind, BTreeMap<&'a str, BTreeSet<&'a str>>>;

impl Diagnosed {
    pub fn key(&self) -> ObjectKey {
        ObjectKey::new(self.namespace.as_deref().unwrap_or_default(), &self.name)
    }
}

pub async fn audit(args: &AuditArgs, connection: &Connection, next: &NextStep) -> Result<Check, Error> {
    let (cluster, to) = (Cluster::connect(connection).await?, args.to.as_deref().unwrap_or_default());
    let namespace = args.namespace.as_deref().unwrap_or(cluster.default_namespace());
    let manifests = Arc::new(sources::read_manifests(args.folders.files(&args.manifests), namespace)?);
    let discovery = discover(&cluster).await?;
    let mut applies = ManifestAudit::default();
    let objects = applies.find(&cluster, &discovery, wanted(&manifests, &args.kinds, &discovery)?).await;
    applies.diagnose(&cluster, objects, &manifests, to).await;
    for object in &mut applies.objects {
        let (key, Diagnosis { apply_manager, leftovers, has_applied, .. }) = (object.key(), &mut object.diagnosis);
        // The manifests make its forecast exact. Those from standard input are worth asking for only if they are needed.
        let can_do_without = *has_applied && args.manifests.iter().any(|file| file == Path::new("-"));
        let files = if can_do_without { &[] } else { args.manifests.as_slice() };
        let next =
            if args.folders.recursive && !files.is_empty() { &next.clone().with_switch("recursive") } else { next };
        for left in leftovers.iter_mut().filter(|left| !left.fixed_by.is_empty()) {
            left.fix = Some(next.fix(&object.id, &key, Some(apply_manager), &left.fixed_by, files));
        }
    }
    match args.suggest {
        true => applies.suggest(to, &manifests, args.results.output)?,
        false => output::show(args.results.output, &applies, || applies_table::render(&applies, to))?,
    }
    Ok(applies.check())
}

/// `named` are the arguments: none for all manifests, or kinds, or one KIND/NAME.
fn wanted<'a>(manifests: &'a Manifests, named: &[String], discovery: &Discovery) -> Result<Wanted<'a>, Error> {
    let mut filters = Vec::new();
    for argument in named {
        let (kind, name) =
            argument.split_once('/').map_or((argument.as_str(), None), |(kind, name)| (kind, Some(name)));
        filters.extend(discovery.by_name_or_category(kind)?.into_iter().map(|kind| (&kind.id, name)));
    }
    let mut wanted = Wanted::new();
    for (kind, namespace, name) in manifests.iter() {
        if filters.is_empty()
            || filters.iter().any(|(own, named)| *own == kind && named.is_none_or(|named| named == name))
        {
            let is_namespaced = discovery.get(kind).is_none_or(|kind| kind.namespaced);
            wanted.entry(kind).or_default().entry(if is_namespaced { namespace } else { "" }).or_default().insert(name);
        }
    }
    if wanted.is_empty() {
        Err(Error::Usage("--manifests has none for the kinds or the object that you named"))
    } else {
        Ok(wanted)
    }
}

impl ManifestAudit {
    fn check(&self) -> Check {
        let diagnoses = || self.objects.iter().map(|object| &object.diagnosis);
        let is_complete = self.skipped.is_empty() && diagnoses().all(|diagnosis| diagnosis.unchecked.is_empty());
        let gap = "not everything could be checked; cure what the lines above name";
        let nothing = "nothing was checked, since no manifest has a live object; is -n right?";
        Check::of(diagnoses().any(Diagnosis::has_findings).then(|| "there are findings".into()))
            .unless((!is_complete).then(|| gap.into()))
            .unless(self.objects.is_empty().then(|| nothing.into()))
    }

    /// Lists the namespaces that have manifests, which also shows what else a suggestion must not select.
    async fn find(
        &mut self,
        cluster: &Cluster,
        discovery: &Discovery,
        wanted: Wanted<'_>,
    ) -> Vec<(Arc<Resource>, ObjectKey)> {
        let (catalog, mut found) = (Catalog::new(cluster.clone()), Vec::new());
        let everywhere: BTreeSet<_> = wanted.values().flat_map(BTreeMap::keys).copied().collect();
        for (id, by_namespace) in &wanted {
            let describe = |namespace: &str, name: &str| format!("{id} {}", ObjectKey::new(namespace, name));
            let Some(kind) = discovery.get(id) else {
                let all = by_namespace
                    .iter()
                    .flat_map(|(namespace, names)| names.iter().map(|name| describe(namespace, name)));
                match discovery.unavailable.contains(&id.group) {
                    true => self
                        .skipped
                        .push(Skipped { name: id.to_string(), reason: "its API group is unavailable".into() }),
                    false => self.absent.extend(all),
                }
                continue;
            };
            let resource = catalog.readable(kind).await;
            for namespace in everywhere.iter().filter(|namespace| namespace.is_empty() != kind.namespaced) {
                let collection = resource.collection(Some(*namespace).filter(|_| kind.namespaced));
                let list = async || {
                    let mut names = BTreeSet::new();
                    cluster.scan_quickly(&collection, |object| _ = names.insert(object.name)).await.map(|()| names)
                };
                let live = match with_retries(RETRIES, ApiError::is_transient, &list).await {
                    Ok(live) => live,
                    Err(error) => {
                        self.skipped.push(Skipped { name: id.to_string(), reason: error.to_string() });
                        continue;
                    }
                };
                for name in by_namespace.get(namespace).into_iter().flatten() {
                    match live.contains(*name) {
                        true => found.push((resource.clone(), ObjectKey::new(namespace, name))),
                        false => self.absent.push(describe(namespace, name)),
                    }
                }
                live.into_iter()
                    .for_each(|name| self.live.entry(((*id).clone(), name)).or_default().push((*namespace).into()));
            }
        }
        found
    }

    async fn diagnose(
        &mut self,
        cluster: &Cluster,
        objects: Vec<(Arc<Resource>, ObjectKey)>,
        manifests: &Arc<Manifests>,
        to: &str,
    ) {
        let bar = output::progress_bar("objects");
        bar.set_length(objects.len() as u64);
        let one = async |(resource, key): (Arc<Resource>, ObjectKey)| {
            let attempt = async || {
                let object = cluster.read(&resource, &key, true).await?;
                cluster
                    .answer_all(&resource, object, |evidence| diagnose(&resource.model, manifests, to, evidence))
                    .await
            };
            (with_retries(RETRIES, ApiError::is_transient, &attempt).await, resource.group_kind(), key.clone())
        };
        let mut results = stream::iter(objects).map(one).buffered(OBJECTS_AT_ONCE);
        while let Some((diagnosis, id, key)) = results.next().await {
            bar.inc(1);
            let (namespace, name) = (key.namespace().map(String::from), key.name().into());
            match diagnosis {
                Ok(diagnosis) => self.objects.push(Diagnosed { id, namespace, name, diagnosis }),
                Err(ApiError::NotFound) => self.absent.push(format!("{id} {key}")),
                Err(error) => self.skipped.push(Skipped { name: format!("{id} {key}"), reason: error.to_string() }),
            }
        }
    }

    fn suggest(&self, to: &str, manifests: &Arc<Manifests>, format: Format) -> Result<(), Error> {
        note_skipped(&self.skipped);
        self.absence().inspect(|note| output::note(&format!("note: {note}")));
        let mut left = Vec::new();
        for object @ Diagnosed { id, diagnosis, .. } in &self.objects {
            let name = format!("{id} {}", object.key());
            diagnosis.unchecked.iter().for_each(|what| output::note(&format!("warning: {name}: not checked: {what}.")));
            diagnosis.not_cured.iter().for_each(|why| output::note(&format!("warning: {name}: not cured: {why}.")));
            for (leftover, fix) in diagnosis.leftovers.iter().filter_map(|left| Some((left, left.fix.as_ref()?))) {
                left.extend([format!("{name}: {}", applies_table::describe(leftover)), format!("  {fix}")]);
            }
        }
        let curable: Vec<_> = self.objects.iter().filter_map(|object| object.diagnosis.curable.as_ref()).collect();
        if curable.is_empty() {
            output::note("Nothing to suggest: no predecessor is left, and no migration cures an apply.");
        }
        print_suggestions(&fewest_migrations(&curable, to, manifests, &self.live), format)?;
        if left.is_empty() {
            return Ok(());
        }
        left.insert(0, "These stay, though the manifests lack them. Unless a controller needs one, its command lets the next apply remove it.".into());
        match curable.is_empty() || format == Format::Json {
            true => left.iter().for_each(|line| output::note(line)),
            false => output::print(&comment(&left))?,
        }
        Ok(())
    }

    pub fn absence(&self) -> Option<String> {
        let (manifests, names) = (count(self.absent.len(), "manifest"), some_of(&self.absent, 5));
        let hint = if self.objects.is_empty() { " Is -n right?" } else { "" };
        (!self.absent.is_empty()).then(|| format!("There is no live object for {manifests}: {names}.{hint}"))
    }
}
