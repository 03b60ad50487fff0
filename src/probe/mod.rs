//! From a manifest to what the server would make of its apply. Pure: the caller makes the requests.

mod combined;
mod defaults;
mod evidence;
mod manifest;
mod manifests;
mod trial;

pub use combined::Combined;
pub use defaults::{is_map, looks_defaulted};
pub use evidence::{Answer, Evidence, Need, Probe};
pub use manifest::{Manifest, Sent};
pub use manifests::{BadManifest, Manifests};
pub use trial::{Nature, Stop, Trial, guessed_nature, settled, smallest};
