//! The one path from a manifest to what the server would make of its apply. Pure: the caller makes the requests.
//!
//! ```text
//! Manifests ─ what the tool adds ─► Sent ─ ssa::apply ─► Prediction ─ a dry run ─► Probe
//!                                                                      ▲   └─► Need ─► the caller asks the server
//!                                                                      └─ Evidence ◄───────────┘
//! ```
//!
//! `Trial` takes those steps for `plan`, `audit`, `restore` and the engine. `Search` makes several probes, to find out
//! which fields are defaults or are in an apply's way.

mod combined;
mod defaults;
mod evidence;
mod manifests;
mod search;
mod trial;

pub use combined::Combined;
pub use defaults::{is_map, looks_defaulted};
pub use evidence::{Answer, Evidence, Need};
pub use manifests::{BadManifest, Manifest, Manifests};
pub use search::{Checked, Nature, Search, Stop, checked, guessed_nature, smallest};
pub use trial::{Prediction, Probe, Probed, Rejection, Trial};
