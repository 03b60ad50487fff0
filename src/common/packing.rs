//! Gzipped JSON that fits a ConfigMap or a Secret, and that can't exhaust memory when it is read.

use std::io::{Read, Write};

use flate2::{Compression, read::MultiGzDecoder, write::GzEncoder};
use serde::{Deserialize, Serialize};

/// Twice the most that we pack.
pub const LARGEST_UNPACKED: usize = 16 << 20;
/// A ConfigMap or a Secret holds at most 1 MiB.
pub const LARGEST_PACKED: usize = 1_000_000;

/// What gzip starts with.
pub const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// `None` if it is too large.
pub fn pack(content: &impl Serialize) -> Option<Vec<u8>> {
    let json = serde_json::to_vec(content).ok().filter(|json| json.len() <= LARGEST_UNPACKED / 2)?;
    let mut packer = GzEncoder::new(Vec::new(), Compression::default());
    packer.write_all(&json).ok()?;
    packer.finish().ok().filter(|packed| packed.len() <= LARGEST_PACKED)
}

/// `None` if it is damaged or too large.
pub fn unpack(packed: &[u8]) -> Option<Vec<u8>> {
    let mut json = Vec::new();
    MultiGzDecoder::new(packed).take(LARGEST_UNPACKED as u64).read_to_end(&mut json).ok()?;
    Some(json).filter(|json| json.len() < LARGEST_UNPACKED)
}

/// Of a format that we may not know otherwise.
pub fn version(json: &[u8]) -> Option<u32> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    serde_json::from_slice(json).ok().map(|Versioned { version }| version)
}
