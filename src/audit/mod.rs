//! Who owns what, and which of it is in the way. Pure; it sees metadata only.

mod findings;
mod shadow;
mod suggest;
mod survey;
mod tools;

pub use findings::{Concern, Finding, KindSurvey, Note, Remark};
pub use shadow::{Shadow, edits_under_helm_3, replica_keepers, shadows};
pub use suggest::{Suggestion, suggest};
pub use survey::Surveyor;
