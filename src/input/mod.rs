//! Files as people save them: migrations, and dumps of objects.

mod documents;
mod dump;
mod migrations;
mod node;
mod source;

pub use dump::{DumpedObject, read_dumps};
pub use migrations::read_migrations;

use crate::text;

#[derive(Debug, thiserror::Error)]
#[error("{place}: {problem}")]
pub struct InputError {
    /// A file, or a file and line.
    place: String,
    problem: String,
}

impl InputError {
    fn new(file: &str, line: Option<u64>, problem: impl ToString) -> Self {
        let place = line.map_or_else(|| file.into(), |line| format!("{file}:{line}"));
        Self { place, problem: text::clip(&problem.to_string(), 1200) }
    }
}
