//! A folder that margay shares with its user.
//!
//! A manifest in it holds the digest of each file that margay wrote. Only a file that still has that digest is ever
//! replaced or removed, and no link below the folder is followed.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use nix::fcntl::{Flock, FlockArg};
use ring::digest::{SHA256, digest};

const MANIFEST: &str = "margay.manifest";
const HEADING: &str =
    "# The files that margay wrote here. It replaces or removes only these, and only if they are unchanged.\n";

#[derive(Debug, thiserror::Error)]
pub enum OutputError {
    #[error("cannot write {}: {cause}", path.display())]
    Unwritable { path: PathBuf, cause: io::Error },
    #[error("{} is there already, and {why}; move it, or choose another --out", path.display())]
    Occupied { path: PathBuf, why: &'static str },
}

fn unwritable(path: &Path) -> impl Fn(io::Error) -> OutputError {
    move |cause| OutputError::Unwritable { path: path.into(), cause }
}

/// One group of the folder's files, such as a run's results. Other runs of margay wait until it is dropped.
pub struct Folder {
    path: PathBuf,
    group: String,
    /// By the path from the folder.
    manifest: BTreeMap<String, Record>,
    _lock: Option<Flock<File>>,
}

struct Record {
    digest: String,
    group: String,
}

fn digest_of(bytes: &[u8]) -> String {
    hex::encode(digest(&SHA256, bytes))
}

impl Folder {
    /// Makes the folder if need be. The group's name is one word.
    pub fn open(path: &Path, group: &str) -> Result<Folder, OutputError> {
        // A trailing dot keeps an empty path the current folder.
        let opened = fs::create_dir_all(path).and_then(|()| File::open(path.join("."))).map_err(unwritable(path))?;
        // Some network file systems have no locks, which matters only to runs that share a folder.
        let _lock = Flock::lock(opened, FlockArg::LockExclusive).ok();
        let mut folder = Folder { path: path.into(), group: group.into(), manifest: BTreeMap::new(), _lock };
        if let Some(bytes) = folder.read(MANIFEST)? {
            let text = String::from_utf8_lossy(&bytes);
            let mut lines = text.lines();
            if lines.next() != HEADING.lines().next() {
                return Err(folder.occupied(MANIFEST, "margay did not write it"));
            }
            folder.manifest.extend(lines.filter_map(|line| {
                let (digest, rest) = line.split_once(' ')?;
                let (group, name) = rest.split_once(' ')?;
                Some((name.into(), Record { digest: digest.into(), group: group.into() }))
            }));
        }
        Ok(folder)
    }

    fn occupied(&self, name: impl AsRef<Path>, why: &'static str) -> OutputError {
        OutputError::Occupied { path: self.path.join(name), why }
    }

    /// Whether the file or folder is there. It is an error if something else is in its place, or on the way to it.
    fn holds(&self, name: &Path, as_folder: bool) -> Result<bool, OutputError> {
        let (mut reached, path) = (PathBuf::new(), self.path.join(name));
        if !name.components().all(|part| matches!(part, Component::Normal(_))) {
            return Err(unwritable(&path)(io::Error::other("it lies outside the folder")));
        }
        for part in name {
            reached.push(part);
            let wants_folder = as_folder || reached != name;
            match fs::symlink_metadata(self.path.join(&reached)) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
                Err(error) => return Err(unwritable(&path)(error)),
                Ok(found) if found.is_symlink() => return Err(self.occupied(reached, "is a symbolic link")),
                Ok(found) if wants_folder && !found.is_dir() => return Err(self.occupied(reached, "is not a folder")),
                Ok(found) if !wants_folder && !found.is_file() => return Err(self.occupied(reached, "is not a file")),
                Ok(_) => {}
            }
        }
        Ok(true)
    }

    fn read(&self, name: &str) -> Result<Option<Vec<u8>>, OutputError> {
        let path = self.path.join(name);
        self.holds(name.as_ref(), false)?.then(|| fs::read(&path).map_err(unwritable(&path))).transpose()
    }

    fn is_own(&self, name: &str, bytes: &[u8]) -> bool {
        self.manifest.get(name).is_some_and(|record| record.digest == digest_of(bytes))
    }

    /// Whether a file may be written. Whoever owns it loses nothing if it holds these `contents` already.
    pub fn check(&self, name: &str, contents: Option<&[u8]>) -> Result<(), OutputError> {
        match self.read(name)? {
            Some(old) if Some(&old[..]) != contents && !self.is_own(name, &old) => {
                let listed = self.manifest.contains_key(name);
                Err(self.occupied(name, if listed { "has been edited" } else { "margay did not write it" }))
            }
            _ => Ok(()),
        }
    }

    pub fn check_subfolder(&self, name: &str) -> Result<(), OutputError> {
        self.holds(name.as_ref(), true).map(drop)
    }

    pub fn check_writable(&self) -> Result<(), OutputError> {
        tempfile::tempfile_in(self.path.join(".")).map(drop).map_err(unwritable(&self.path))
    }

    /// Takes over a file that the manifest does not list, if its contents show that it is margay's.
    pub fn adopt(&mut self, name: &str, recognises: impl Fn(&[u8]) -> bool) {
        if !self.manifest.contains_key(name)
            && let Ok(Some(bytes)) = self.read(name)
            && recognises(&bytes)
        {
            self.manifest.insert(name.into(), Record { digest: digest_of(&bytes), group: self.group.clone() });
        }
    }

    /// The names of the group's files.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.manifest.iter().filter(|(_, record)| record.group == self.group).map(|(name, _)| name.as_str())
    }

    /// Removes a file, and then its folders if they are empty, unless it is not margay's own.
    pub fn remove(&mut self, name: &str) -> Result<(), OutputError> {
        if self.read(name).is_ok_and(|old| old.is_some_and(|old| self.is_own(name, &old))) {
            let path = self.path.join(name);
            fs::remove_file(&path).map_err(unwritable(&path))?;
            let mut above = Path::new(name).ancestors().skip(1).filter(|above| above.file_name().is_some());
            let _ = above.try_for_each(|above| fs::remove_dir(self.path.join(above)));
        }
        self.manifest.remove(name);
        Ok(())
    }

    /// Makes these files the whole group. Changes nothing if one of them may not be written.
    pub fn replace(mut self, files: &[(&str, &[u8])]) -> Result<(), OutputError> {
        files.iter().try_for_each(|(name, bytes)| self.check(name, Some(bytes)))?;
        self.clear()?;
        self.write(files)
    }

    pub fn clear(&mut self) -> Result<(), OutputError> {
        Vec::from_iter(self.names().map(String::from)).iter().try_for_each(|name| self.remove(name))
    }

    /// Writes all the files that may be written, and returns the first error.
    pub fn write(mut self, files: &[(&str, &[u8])]) -> Result<(), OutputError> {
        let (mut outcome, mut wanted) = (Ok(()), Vec::new());
        for (name, bytes) in files {
            match self.check(name, Some(bytes)).and_then(|()| self.remove(name)) {
                // What is left is the user's copy of it, and stays the user's.
                Ok(()) if self.path.join(name).exists() => {}
                Ok(()) => wanted.push((*name, *bytes)),
                refused => outcome = outcome.and(refused),
            }
        }
        // The manifest comes first, so that a run which is killed here leaves no file that the next would refuse.
        let record = |bytes| Record { digest: digest_of(bytes), group: self.group.clone() };
        self.manifest.extend(wanted.iter().map(|(name, bytes)| (name.to_string(), record(bytes))));
        let lines = self.manifest.iter().map(|(name, Record { digest, group })| format!("{digest} {group} {name}\n"));
        write_file(&self.path.join(MANIFEST), (HEADING.to_owned() + &String::from_iter(lines)).as_bytes())?;
        for (name, bytes) in wanted {
            outcome = outcome.and(write_file(&self.path.join(name), bytes));
        }
        outcome
    }
}

/// Makes the file's folder if need be. A reader sees the old file or the new one, never a part.
pub fn write_file(path: &Path, bytes: &[u8]) -> Result<(), OutputError> {
    let write = || {
        let folder = path.parent().unwrap_or(path).join(".");
        fs::create_dir_all(folder.components().as_path())?;
        let mut builder = tempfile::Builder::new();
        let mut partial = builder.prefix(".margay-").permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
        partial.write_all(bytes)?;
        if let Ok(old) = fs::metadata(path) {
            partial.as_file().set_permissions(old.permissions())?;
        }
        partial.persist(path)?;
        Ok(())
    };
    write().map_err(unwritable(path))
}
