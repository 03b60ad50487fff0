//! The migrations in the cluster, as peers of a command's migrations and as a check on its reverts.

use std::collections::BTreeMap;

use kube::{ResourceExt, api::DynamicObject};

use super::Error;
use crate::{
    api::{Blocker, Mode, Reason},
    cluster::{ApiError, Cluster, Collection, with_retries},
    migration::plan::Migration,
    operator::controller::{is_finished, is_in_force, spec_of, totals_of},
    sources::SourceReader,
    store::Totals,
};

const RETRIES: usize = 4;

#[derive(Default)]
pub struct InCluster {
    /// The others in Migrate mode, which forecasts and holds must include.
    pub writers: Vec<Migration>,
    /// By name, for the command's reverts.
    pub totals: BTreeMap<String, Totals>,
    /// What we could not look at.
    pub warnings: Vec<String>,
    /// Why the cluster's migrations could not be listed.
    pub unread: Option<String>,
}

impl InCluster {
    /// Also applies every `namespaceSelector` and reads every spec's sources, those of `ours` too.
    pub async fn fetch(cluster: &Cluster, ours: &mut [Migration]) -> Result<Self, Error> {
        let mut declared = Self::default();
        for revert in ours.iter().filter(|own| own.spec.mode == Mode::Revert) {
            declared.add_totals(cluster, &revert.name).await?;
        }
        if ours.iter().all(|own| own.spec.mode == Mode::Revert) {
            return Ok(declared);
        }
        match with_retries(RETRIES, ApiError::is_transient, || cluster.migrations()).await {
            Ok(all) => all.iter().for_each(|object| declared.add_writer(object, ours)),
            Err(ApiError::NoSuchResource) => {}
            Err(error @ ApiError::Forbidden(_)) => {
                let warning = "Not checked against the migrations in the cluster, with which it could remove more";
                declared.warnings.push(format!("{warning}: {error}."));
                declared.unread = Some(format!("they can't be listed: {error}"));
            }
            Err(error) => return Err(Error::ListMigrations(error)),
        }
        declared.select_namespaces(cluster, ours).await?;
        let mut reader = SourceReader::new(cluster.clone());
        // If one of ours can't read its sources, its run says so.
        for own in ours.iter_mut().filter(|own| own.spec.mode != Mode::Revert) {
            add_sources(&mut reader, own).await.ok();
        }
        for other in &mut declared.writers {
            let name = other.name.clone();
            match add_sources(&mut reader, other).await.map(|()| other.unread_sources.first()) {
                Err(Blocker { message, .. }) => {
                    declared.warnings.push(format!("Migration {name} is taken to have no manifests. {message}"))
                }
                Ok(Some(Blocker { message, .. })) => {
                    declared.warnings.push(format!("Not checked against all of migration {name}. {message}"))
                }
                Ok(None) => {}
            }
        }
        Ok(declared)
    }

    async fn add_totals(&mut self, cluster: &Cluster, name: &str) -> Result<(), Error> {
        match with_retries(RETRIES, ApiError::is_transient, || cluster.migration(name)).await {
            Ok(object) => drop(self.totals.insert(name.into(), totals_of(&object))),
            Err(ApiError::NotFound | ApiError::NoSuchResource) => {}
            Err(error @ ApiError::Forbidden(_)) => {
                self.warnings.push(format!("The journal of {name} is not checked against its status: {error}."));
            }
            Err(error) => return Err(Error::ReadMigration(name.into(), error)),
        }
        Ok(())
    }

    fn add_writer(&mut self, object: &DynamicObject, ours: &[Migration]) {
        let name = object.name_any();
        if !is_in_force(object) || is_finished(object) || ours.iter().any(|own| own.name == name) {
            return;
        }
        match spec_of(object).and_then(|spec| Migration::new(&name, spec)) {
            Ok(other) if other.spec.mode == Mode::Migrate => self.writers.push(other),
            Ok(_) => {}
            Err(error) => {
                self.warnings.push(format!("Not checked against migration {name}, which is invalid: {error}."))
            }
        }
    }

    async fn select_namespaces(&mut self, cluster: &Cluster, ours: &mut [Migration]) -> Result<(), Error> {
        if ours.iter().chain(&self.writers).all(|one| one.spec.namespace_selector.is_none()) {
            return Ok(());
        }
        let list = async || {
            let mut namespaces = Vec::new();
            cluster.scan(&Collection::namespaces(), |namespace| namespaces.push(namespace)).await.map(|_| namespaces)
        };
        match with_retries(RETRIES, ApiError::is_transient, &list).await {
            Ok(namespaces) => {
                for one in ours.iter_mut().chain(&mut self.writers) {
                    one.select_namespaces(&namespaces);
                }
            }
            Err(error @ ApiError::Forbidden(_)) => self
                .warnings
                .push(format!("Other migrations' namespaceSelectors are taken to select every namespace: {error}.")),
            Err(error) => return Err(Error::ListNamespaces(error)),
        }
        Ok(())
    }
}

/// Sources narrow what a migration selects, which its peers must know before it runs.
async fn add_sources(reader: &mut SourceReader, migration: &mut Migration) -> Result<(), Blocker> {
    let mut sourced = reader.read(&migration.spec).await?;
    // A command reads them once, so it has nothing to wait for.
    for blocker in sourced.unread.iter_mut().filter(|blocker| blocker.reason == Reason::Progressing) {
        blocker.reason = Reason::ManifestsUnavailable;
    }
    *migration = migration.with_sources(sourced);
    Ok(())
}
