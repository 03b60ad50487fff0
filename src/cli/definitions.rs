//! The migrations that a command is given: in files, or by name in the cluster.

use std::path::PathBuf;

use super::{Error, output};
use crate::{
    api::{InvalidSpec, Spec},
    cluster::{ApiError, Cluster},
    controller::spec_of,
    engine::Definition,
    input,
};

pub fn read_files(paths: &[PathBuf]) -> Result<Vec<Definition>, Error> {
    input::read_migrations(paths, output::note)?.into_iter().map(|read| define(&read.name, Ok(read.spec))).collect()
}

pub async fn fetch(cluster: &Cluster, name: &str) -> Result<Definition, Error> {
    match cluster.migration(name).await {
        Ok(object) => define(name, spec_of(&object)),
        Err(ApiError::NotFound) => {
            let others = cluster.migrations().await.unwrap_or_default().into_iter();
            Err(Error::FindMigration {
                name: name.into(),
                others: others.filter_map(|other| other.metadata.name).collect(),
            })
        }
        Err(ApiError::NoSuchResource) => Err(Error::FindCrd("to plan a file, use -f")),
        Err(error) => Err(Error::ReadMigration(name.into(), error)),
    }
}

pub fn define(name: &str, spec: Result<Spec, InvalidSpec>) -> Result<Definition, Error> {
    spec.and_then(|spec| Definition::new(name, spec)).map_err(|error| Error::ValidateMigration(name.into(), error))
}
