//! From a snapshot of a migration to what people see of it: the status, the metrics and a command's rows. Pure.

mod caveats;
mod managers;
mod preview;
mod progress;
mod row;
mod snapshot;
mod summary;
mod tally;
mod unmatched;

pub use managers::ManagersSeen;
pub use progress::Progress;
pub use row::Row;
pub use snapshot::{Activity, Blockers, JournalContents, JournalCounts, Snapshot};
pub use unmatched::Matched;
