//! Who owns what, and which of it is in the way. Pure; it sees metadata only.

mod findings;
mod notes;
mod shadow;
mod suggest;
mod survey;
mod tools;

pub use findings::{Concern, Finding, KindSurvey};
pub use notes::{Remark, edits_under_helm_3, replica_keepers, unrelated_appliers};
pub use shadow::{Shadow, shadows};
pub use suggest::{Suggestion, suggest};
pub use survey::{PATHS_COUNTED, Surveyor};
