//! From arguments to text: folders, standard input and encodings.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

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
        decode(bytes)
            .map_err(|line| InputError::new(&name, Some(line), "not UTF-8 or UTF-16 text; save it as UTF-8"))
            .map(|text| Source { name, text })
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

/// Fails with the number of the first bad line.
fn decode(bytes: Vec<u8>) -> Result<String, u64> {
    let encoding = match (Encoding::for_bom(&bytes), bytes.as_slice()) {
        (Some((encoding, _)), _) => encoding,
        (None, [1..=127, 0, ..]) => UTF_16LE,
        (None, [0, 1..=127, ..]) => UTF_16BE,
        _ => UTF_8,
    };
    let mut text = match encoding == UTF_8 {
        true => {
            String::from_utf8(bytes).map_err(|error| line_at(error.as_bytes(), error.utf8_error().valid_up_to()))?
        }
        false => encoding.decode_without_bom_handling_and_without_replacement(&bytes).ok_or(1_u64)?.into_owned(),
    };
    // Files that were joined with `cat` or `>>` have a mark at the start of each part.
    if text.contains('\u{feff}') {
        text = text.trim_start_matches('\u{feff}').replace("\n\u{feff}", "\n");
    }
    Ok(text)
}

pub fn line_at(text: &[u8], offset: usize) -> u64 {
    text.iter().take(offset).filter(|byte| **byte == b'\n').count() as u64 + 1
}

impl Source {
    pub fn looks_like_json(&self) -> bool {
        self.text.trim_start().starts_with(['{', '['])
    }
}
