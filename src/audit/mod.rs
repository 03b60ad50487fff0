//! Who owns what, and which of it is in the way. Pure; it sees metadata only.

mod shadow;
mod suggest;
mod survey;
mod tools;

pub use shadow::{Shadow, shadows};
pub use suggest::{Suggestion, suggest};
pub use survey::{Concern, Finding, KindSurvey, Surveyor};
