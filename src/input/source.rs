//! From arguments to text: folders, standard input and encodings.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

use super::InputError;

pub struct Source {
    pub name: String,
    pub text: String,
}

/// Reads one at a time. A folder stands for its YAML and JSON files, as with kubectl.
pub fn sources(
    paths: &[PathBuf],
    limit_mib: u64,
) -> Result<impl Iterator<Item = Result<Source, InputError>>, InputError> {
    let mut files = Vec::new();
    for path in paths {
        if path.is_dir() {
            files.extend(manifests_in(path).map_err(|error| InputError::new(&name_of(path), None, error))?);
        } else {
            files.push(path.clone());
        }
    }
    Ok(files.into_iter().map(move |path| {
        let name = name_of(&path);
        let bytes = read(&path, limit_mib).map_err(|error| InputError::new(&name, None, error))?;
        Ok(Source { text: decode(&name, &bytes)?, name })
    }))
}

pub fn name_of(path: &Path) -> String {
    if path == Path::new("-") { "standard input".into() } else { path.display().to_string() }
}

fn manifests_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    files.retain(|file| {
        let is_hidden = file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        let has = |ending: &&str| file.extension().is_some_and(|own| own.eq_ignore_ascii_case(ending));
        file.is_file() && !is_hidden && ["yaml", "yml", "json"].iter().any(has)
    });
    files.sort();
    if files.is_empty() { Err(io::Error::other("the folder has no .yaml, .yml or .json file")) } else { Ok(files) }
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
    let problem = match text[at..].starts_with('\0') {
        true => "has a NUL byte, as binary files and UTF-16 with no byte order mark do; save it as UTF-8".into(),
        false => format!("is not valid {}; save it as UTF-8", encoding.name()),
    };
    Err(InputError::new(name, Some(lines_in(&text[..at]) + 1), problem))
}

/// How many lines end in the text.
pub fn lines_in(text: &str) -> u64 {
    text.matches('\n').count() as u64
}
