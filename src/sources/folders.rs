//! From arguments to files. A folder stands for its YAML and JSON files, as with kubectl.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use super::{InputError, source::name_of};
use crate::common::text::some_of;

/// Files and folders from the command line.
#[derive(Clone, Copy)]
pub struct Files<'a> {
    pub paths: &'a [PathBuf],
    pub subfolders: Subfolders,
    /// Is told of what is passed over.
    pub note: fn(&str),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Subfolders {
    Read,
    PassedOver,
}

impl Files<'_> {
    pub(super) fn list(&self) -> Result<Vec<PathBuf>, InputError> {
        let mut all = Vec::new();
        for path in self.paths {
            if path.is_dir() {
                all.extend(self.in_folder(path).map_err(|error| InputError::new(&name_of(path), None, error))?);
            } else {
                all.push(path.clone());
            }
        }
        Ok(all)
    }

    pub fn names(&self) -> impl Iterator<Item = String> {
        self.paths.iter().map(|path| name_of(path))
    }

    fn in_folder(&self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        let mut subfolders = vec![folder.to_owned()];
        while let Some(next) = subfolders.pop() {
            for entry in fs::read_dir(next)? {
                // Links to folders are not followed, so this ends.
                let entry = entry?;
                if entry.file_type()?.is_dir() {
                    subfolders.push(entry.path());
                } else if is_manifest(&entry.path()) {
                    files.push(entry.path());
                }
            }
            if self.subfolders == Subfolders::PassedOver && !subfolders.is_empty() {
                subfolders.sort();
                let names = some_of(subfolders.drain(..).map(|subfolder| name_of(&subfolder)), 10);
                (self.note)(&format!("warning: passing over {names}; -R reads subfolders"));
            }
        }
        files.sort();
        if files.is_empty() { Err(io::Error::other("the folder has no .yaml, .yml or .json file")) } else { Ok(files) }
    }
}

/// macOS keeps a file's attributes in a binary twin whose name starts with `._`.
fn is_manifest(file: &Path) -> bool {
    let has = |ending: &&str| file.extension().is_some_and(|own| own.eq_ignore_ascii_case(ending));
    file.is_file() && !name_starts_with(file, "._") && ["yaml", "yml", "json"].iter().any(has)
}

pub(super) fn name_starts_with(file: &Path, start: &str) -> bool {
    file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(start.as_bytes()))
}
