//! How the applies of a migration's manifests go, over all its objects.

use crate::{
    common::{check::Check, text::count},
    migration::plan::Preview,
};

/// Counts of objects.
#[derive(Clone, Copy, Default)]
pub struct ManifestChecks {
    pub failing: i64,
    pub unchecked: i64,
}

impl ManifestChecks {
    pub fn add(&mut self, preview: &Preview, objects: i64) {
        match preview.manifest_check() {
            None | Some(Check::Passed) => {}
            Some(Check::NotMade(_)) => self.unchecked += objects,
            Some(Check::Failed(_)) => self.failing += objects,
        }
    }

    pub fn check(self) -> Check {
        let fails =
            format!("the manifest's apply is still rejected or conflicts for {}", count(self.failing, "object"));
        let doubt = format!("the manifest's apply could not be checked for {}", count(self.unchecked, "object"));
        Check::of((self.failing > 0).then_some(fails)).unless((self.unchecked > 0).then_some(doubt))
    }
}
