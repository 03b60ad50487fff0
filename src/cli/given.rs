//! The migrations that a command is given: in files, or by name in the cluster.

use std::path::PathBuf;

use kube::ResourceExt;

use super::{Error, output};
use crate::{
    api::{InvalidSpec, Spec},
    cluster::{ApiError, Cluster},
    controller::spec_of,
    input,
    plan::Migration,
    text::some_of,
};

pub fn read_files(paths: &[PathBuf]) -> Result<Vec<Migration>, Error> {
    input::read_migrations(paths, output::note)?.into_iter().map(|read| validate(&read.name, Ok(read.spec))).collect()
}

pub async fn fetch(cluster: &Cluster, name: &str) -> Result<Migration, Error> {
    match cluster.migration(name).await {
        Ok(object) => validate(name, spec_of(&object)),
        Err(ApiError::NotFound) => {
            let others = match cluster.migrations().await {
                Ok(others) => format!("the cluster has: {}", some_of(others.iter().map(ResourceExt::name_any), 10)),
                Err(error) => format!("the others can't be listed: {error}"),
            };
            Err(Error::FindMigration { name: name.into(), others })
        }
        Err(ApiError::NoSuchResource) => Err(Error::FindCrd("to plan a file, use -f")),
        Err(error) => Err(Error::ReadMigration(name.into(), error)),
    }
}

pub fn validate(name: &str, spec: Result<Spec, InvalidSpec>) -> Result<Migration, Error> {
    spec.and_then(|spec| Migration::new(name, spec)).map_err(|error| Error::ValidateMigration(name.into(), error))
}
