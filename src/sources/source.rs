//! From a file to text: standard input, the limit on size, and encodings.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use super::InputError;

pub struct Source {
    pub name: String,
    pub text: String,
}

impl Source {
    pub fn read(path: &Path, limit_mib: u64) -> Result<Self, InputError> {
        let name = name_of(path);
        let bytes = read(path, limit_mib).map_err(|error| InputError::new(&name, None, error))?;
        Ok(Self { text: decode(&name, &bytes)?, name })
    }
}

pub fn name_of(path: &Path) -> String {
    if path == Path::new("-") { "standard input".into() } else { path.display().to_string() }
}

fn read(path: &Path, limit_mib: u64) -> io::Result<Vec<u8>> {
    let limit = limit_mib << 20;
    let too_large =
        || io::Error::other(format!("larger than the limit of {limit_mib} MiB; split it into several files"));
    let mut bytes = Vec::new();
    if path == Path::new("-") {
        io::stdin().take(limit + 1).read_to_end(&mut bytes)?;
    } else {
        let file = File::open(path)?;
        if file.metadata()?.len() > limit {
            return Err(too_large());
        }
        file.take(limit + 1).read_to_end(&mut bytes)?;
    }
    if bytes.len() as u64 > limit { Err(too_large()) } else { Ok(bytes) }
}

/// As with kubectl, a byte order mark decides between UTF-8 and UTF-16, and a file with none is UTF-8.
pub fn decode(name: &str, bytes: &[u8]) -> Result<String, InputError> {
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    let Some(at) = text.find(|c| c == '\0' || (is_malformed && c == char::REPLACEMENT_CHARACTER)) else {
        // Files that were joined with `cat` or `>>` have a mark at the start of each part.
        return Ok(text.trim_start_matches('\u{feff}').replace("\n\u{feff}", "\n"));
    };
    let problem = if text[at..].starts_with('\0') {
        "has a NUL byte, as binary files and UTF-16 with no byte order mark do; save it as UTF-8".into()
    } else {
        format!("is not valid {}; save it as UTF-8", encoding.name())
    };
    Err(InputError::new(name, Some(lines_in(&text[..at]) + 1), problem))
}

/// How many lines end in the text.
pub fn lines_in(text: &str) -> u64 {
    text.matches('\n').count() as u64
}
