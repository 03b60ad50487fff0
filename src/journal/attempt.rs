//! One try at a step's write. Unless it is told otherwise, the step stays in doubt until the object is seen.

use super::{Recorder, Step};

pub struct Attempt<'a> {
    recorder: &'a Recorder,
    step: &'a Step,
    was_in_doubt: bool,
}

impl Recorder {
    /// Puts a step in doubt before its write goes out. `None` if the step is closed, and so must not be written.
    pub fn attempt<'a>(&'a self, step: &'a Step) -> Option<Attempt<'a>> {
        self.set_doubt(step, true).map(|was_in_doubt| Attempt { recorder: self, step, was_in_doubt })
    }
}

impl Attempt<'_> {
    /// This try stored nothing, though an earlier one may have.
    pub fn refused(self) {
        self.recorder.set_doubt(self.step, self.was_in_doubt);
    }

    /// The server stored something else, and the events of a repair must not pass for the write's.
    pub fn went_wrong(&self) {
        self.recorder.set_doubt(self.step, false);
    }

    /// The repair failed and no entries are left, so the step must stay open for a revert.
    pub fn erased_entries(self) {
        self.recorder.set_doubt(self.step, true);
    }
}
