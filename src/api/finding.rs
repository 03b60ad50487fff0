//! What a hold, a failure or a note says.

use crate::{api::ObjectReason, common::text, ssa::Path};

/// Twenty of these must fit a status with room to spare.
const MESSAGE_LIMIT: usize = 1500;

/// Something to tell about an object. It does not name the object, so that alike objects share one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Finding {
    pub reason: ObjectReason,
    pub message: String,
    /// For `FieldsPruned`: all of them, however few the message names.
    pub paths: Vec<Path>,
}

impl Finding {
    pub fn new(reason: ObjectReason, message: impl AsRef<str>) -> Self {
        Self { reason, message: text::clip(&text::printable(message.as_ref()), MESSAGE_LIMIT), paths: Vec::new() }
    }
}
