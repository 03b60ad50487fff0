//! The one path from a manifest to what the server would make of its apply. Pure: the caller makes the requests.
//!
//! ```text
//! Manifests ─ the tool ─► Request ─ its applies ─► Prediction ─ a dry run ─► Probed ─► Changes
//!                                                                ▲   └─► Need ─► the caller asks the server
//!                                                                └─ Evidence ◄───────────┘
//! ```
//!
//! `Trial` takes those steps for `diff`, `plan`, `audit`, `restore` and the engine. `Search` makes several probes, to find out
//! which fields are defaults or are in an apply's way.

mod attribution;
mod change;
mod combined;
mod defaults;
mod evidence;
mod manifests;
mod put_back;
mod refused;
mod search;
mod shown;
mod shrinking;
mod trial;

pub use attribution::Attribution;
pub use change::Change;
pub use combined::Combined;
pub use defaults::{comes_back, is_map, looks_defaulted};
pub use evidence::{Answer, Evidence, Need};
pub use manifests::{BadManifest, Manifest, Manifests};
pub use put_back::put_back;
pub use refused::NOT_LIKE_THAT;
pub use search::{Checked, Nature, Search, Stop, checked, clashing, guessed_nature, smallest};
pub use shown::Shown;
pub use trial::{Prediction, Probe, Probed, Rejection, Trial};
