//! One try at an intent's write. Its outcome is unknown until it is told, or until the object is seen again.

use super::{Intent, Recorder};

/// The proof that an intent is journalled and open, which every write needs.
pub struct Attempt<'a> {
    recorder: &'a Recorder,
    intent: &'a Intent,
    /// Whether an earlier try had left the outcome unknown.
    was_unknown: bool,
}

impl Recorder {
    /// `None` if the intent is not recorded or is closed, and so must not be written.
    pub fn attempt<'a>(&'a self, intent: &'a Intent) -> Option<Attempt<'a>> {
        self.set_outcome_unknown(intent, true).map(|was_unknown| Attempt { recorder: self, intent, was_unknown })
    }
}

impl<'a> Attempt<'a> {
    pub fn intent(&self) -> &'a Intent {
        self.intent
    }

    pub fn written(self) {
        self.recorder.confirm(self.intent);
    }

    /// This try stored nothing, though an earlier one may have.
    pub fn refused(self) {
        self.recorder.set_outcome_unknown(self.intent, self.was_unknown);
    }

    /// The server stored something else. The events of that and of its repair must not confirm the intent.
    pub fn went_wrong(&self) {
        self.recorder.set_outcome_unknown(self.intent, false);
    }

    /// The repair failed and no entries are left, so the intent must stay open for a revert to restore them.
    pub fn erased_entries(self) {
        self.recorder.set_outcome_unknown(self.intent, true);
    }
}
