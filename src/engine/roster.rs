//! The migrations that a process knows of.

use std::{collections::HashSet, sync::Arc};

use super::{Definition, Row, Standing};
use crate::object::{Metadata, ObjectKey};

#[derive(Clone, Default)]
pub struct Roster(pub Vec<(Arc<Definition>, Role)>);

#[derive(Clone, PartialEq)]
pub enum Role {
    Writer,
    /// It is in the cluster in DryRun mode. Previews assume that it goes ahead, but it holds up no write.
    Draft,
    /// It comes later in a plan.
    Planned,
    /// It came earlier in a plan, and is taken to have written all but these objects, by kind and name.
    Ran(Arc<HashSet<(String, ObjectKey)>>),
}

impl Role {
    /// Whether the plan so far takes its write to the object as made.
    pub fn has_written(&self, kind: &str, object: &Metadata) -> bool {
        matches!(self, Self::Ran(unwritten) if !unwritten.contains(&(kind.into(), object.key())))
    }
}

impl Roster {
    /// Lets the rest of a plan start from one migration's result.
    pub fn note_planned(&mut self, name: &str, rows: &[Row]) {
        let unwritten = rows.iter().filter(|row| matches!(row.state.standing(), Standing::Held | Standing::Failed));
        let unwritten = unwritten.map(|row| (row.kind.clone(), row.key.clone())).collect::<HashSet<_>>();
        if let Some((_, role)) = self.0.iter_mut().find(|(one, role)| one.name == name && *role == Role::Planned) {
            *role = Role::Ran(unwritten.into());
        }
    }
}
