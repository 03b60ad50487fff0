//! Files as people save them: migrations, manifests and dumps of objects.

mod compose;
mod config_maps;
mod documents;
mod dump;
mod folders;
mod lists;
mod manifests;
mod migrations;
mod node;
mod scalar;
mod source;

pub use dump::{DumpedObject, read_dumps};
pub use folders::{Files, Subfolders};
pub use manifests::{
    LeftOut, ManifestFile, WhyLeftOut, parse_manifests, read_manifests, read_usable_manifests, unless_empty,
};
pub use migrations::read_migrations;

use crate::common::text;

#[derive(Debug, thiserror::Error)]
#[error("{place}: {problem}{}", parser_says.as_ref().map(|words| format!(": {words}")).unwrap_or_default())]
pub struct InputError {
    /// A file, or a file and line.
    place: String,
    problem: String,
    /// It may quote the file.
    parser_says: Option<String>,
}

impl InputError {
    fn new(file: &str, line: Option<u64>, problem: impl ToString) -> Self {
        let place = line.map_or_else(|| file.into(), |line| format!("{file}:{line}"));
        Self { place, problem: text::clip(&problem.to_string(), 1200), parser_says: None }
    }

    /// For a status or a log, which must have no value from the file.
    pub fn without_quotations(&self) -> String {
        format!("{}: {}", self.place, self.problem)
    }
}
