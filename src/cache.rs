//! Where built indexes are kept between runs.
//!
//! The cache hands out directories and keeps runs out of each other's way. Whether a directory
//! holds a finished, undamaged index is for the target that opens it to decide.
//!
//! ```text
//! indexes/lock                 held while entries are claimed or removed
//! indexes/KIND-HASH/in-use     shared by every run that has the index open; its time is the last use
//! indexes/KIND-HASH/loading    held by the one run that is building or opening the index
//! indexes/KIND-HASH/index/     the target's files
//! ```

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Context;

use crate::progress;

/// The environment variable that moves the cache.
pub const PLACE_VARIABLE: &str = "TIEBREAK_CACHE";
/// The environment variable that bounds the cache, in gigabytes.
pub const LIMIT_VARIABLE: &str = "TIEBREAK_CACHE_GB";
const DEFAULT_LIMIT_GB: f64 = 20.0;
const HASH_DIGITS: usize = 32;

#[derive(Clone, Debug)]
pub struct Cache {
    indexes: PathBuf,
    pub limit_bytes: u64,
}

/// Keeps an index from being removed.
pub struct Lease {
    _in_use: File,
}

pub struct Entry {
    pub path: PathBuf,
    pub bytes: u64,
    pub last_used: SystemTime,
}

impl Cache {
    pub fn new(root: &Path, limit_bytes: u64) -> Self {
        let indexes = root.join("indexes");
        Self { indexes, limit_bytes }
    }

    pub fn from_environment() -> anyhow::Result<Self> {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        let root = (variable(PLACE_VARIABLE).map(PathBuf::from))
            .or_else(|| Some(dirs::cache_dir()?.join("tiebreak")))
            .with_context(|| format!("there is no home folder: set {PLACE_VARIABLE}"))?;
        let gigabytes = match variable(LIMIT_VARIABLE) {
            None => DEFAULT_LIMIT_GB,
            Some(text) => (text.to_str().and_then(|text| text.parse().ok()))
                .filter(|&gigabytes: &f64| gigabytes >= 0.0)
                .with_context(|| format!("{LIMIT_VARIABLE} must be a number, not {text:?}"))?,
        };
        Ok(Self::new(&root, (gigabytes * 1e9) as u64))
    }

    pub fn path(&self) -> &Path {
        &self.indexes
    }

    /// Explains an error from [`Cache::load`], with the way out.
    pub fn trouble(&self, cause: &io::Error) -> String {
        let place = self.indexes.display();
        format!("cannot use the cache in {place}: {cause}. Set {PLACE_VARIABLE} to another folder")
    }

    /// Calls `load` with the directory for `key`, while no other run is loading it.
    pub fn load<T, E>(
        &self,
        kind: &str,
        key: &str,
        load: impl FnOnce(PathBuf) -> Result<T, E>,
    ) -> io::Result<Result<(T, Lease), E>> {
        let hash = blake3::hash(key.as_bytes()).to_hex();
        let entry = self.indexes.join(format!("{kind}-{}", &hash[..HASH_DIGITS]));
        let in_use = {
            let _whole_cache = self.lock()?;
            fs::create_dir_all(&entry)?;
            let in_use = File::create(entry.join("in-use"))?;
            in_use.lock_shared()?;
            in_use.set_modified(SystemTime::now())?;
            in_use
        };
        let loading = File::create(entry.join("loading"))?;
        if loading.try_lock().is_err() {
            progress::note("Waiting for another run that is loading the same index");
            loading.lock()?;
        }
        let directory = entry.join("index");
        fs::create_dir_all(&directory)?;
        let loaded = load(directory);
        drop(loading);
        match loaded {
            Ok(loaded) => {
                self.shrink_to(self.limit_bytes)?;
                Ok(Ok((loaded, Lease { _in_use: in_use })))
            }
            Err(error) => {
                // Half an index may be what filled the disk. The load's error matters more than ours.
                drop(in_use);
                let _ = self.lock().and_then(|_whole_cache| remove_unused(&entry));
                Ok(Err(error))
            }
        }
    }

    /// The indexes, least recently used first. Nothing else in the folder is ever touched.
    pub fn entries(&self) -> io::Result<Vec<Entry>> {
        let mut entries = Vec::new();
        if !self.indexes.exists() {
            return Ok(entries);
        }
        for item in fs::read_dir(&self.indexes)? {
            let path = item?.path();
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let hash = name.rsplit('-').next().unwrap_or_default();
            if hash.len() == HASH_DIGITS
                && let Ok(in_use) = fs::metadata(path.join("in-use"))
            {
                let (bytes, last_used) = (bytes_under(&path), in_use.modified()?);
                entries.push(Entry { path, bytes, last_used });
            }
        }
        entries.sort_by_key(|entry| entry.last_used);
        Ok(entries)
    }

    /// Removes every index that no run has open, and returns them.
    pub fn clear(&self) -> io::Result<Vec<Entry>> {
        self.shrink_to(0)
    }

    fn shrink_to(&self, limit_bytes: u64) -> io::Result<Vec<Entry>> {
        let _whole_cache = self.lock()?;
        let entries = self.entries()?;
        let mut bytes: u64 = entries.iter().map(|entry| entry.bytes).sum();
        let mut removed = Vec::new();
        for entry in entries {
            if (bytes > limit_bytes || limit_bytes == 0) && remove_unused(&entry.path)? {
                bytes -= entry.bytes;
                removed.push(entry);
            }
        }
        Ok(removed)
    }

    fn lock(&self) -> io::Result<File> {
        fs::create_dir_all(&self.indexes)?;
        let mut options = File::options();
        let lock = options.create(true).append(true).open(self.indexes.join("lock"))?;
        lock.lock()?;
        Ok(lock)
    }
}

/// The caller holds the whole cache's lock, so no run can claim the entry meanwhile.
fn remove_unused(entry: &Path) -> io::Result<bool> {
    if File::open(entry.join("in-use"))?.try_lock().is_err() {
        return Ok(false);
    }
    // The index goes first: cut short here, the entry is still known as ours.
    let _ = fs::remove_dir_all(entry.join("index"));
    fs::remove_dir_all(entry).map(|()| true)
}

/// Files may come and go while another run builds, and those count as nothing.
fn bytes_under(folder: &Path) -> u64 {
    let size = |item: fs::DirEntry| match item.metadata() {
        Ok(metadata) if metadata.is_dir() => bytes_under(&item.path()),
        metadata => metadata.map_or(0, |metadata| metadata.len()),
    };
    fs::read_dir(folder).map_or(0, |items| items.flatten().map(size).sum())
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering};

    use super::*;

    fn build(cache: &Cache, key: &str) -> (PathBuf, Lease) {
        let write =
            |directory: PathBuf| fs::write(directory.join("data"), [0; 100]).map(|()| directory);
        cache.load("test", key, write).unwrap().unwrap()
    }

    #[test]
    fn the_least_recently_used_index_goes_unless_it_is_open() {
        let root = tempfile::tempdir().unwrap();
        let cache = Cache::new(root.path(), 300);
        let (open, _lease) = build(&cache, "oldest, and open");
        let reused = build(&cache, "reused").0;
        let stale = build(&cache, "stale").0;
        build(&cache, "reused");
        let newest = build(&cache, "newest").0;
        let exists = [open, reused, stale, newest].map(|path| path.exists());
        assert_eq!(exists, [true, true, false, true]);
    }

    #[test]
    fn clearing_leaves_what_is_not_ours() {
        let root = tempfile::tempdir().unwrap();
        let cache = Cache::new(root.path(), u64::MAX);
        let ours = build(&cache, "ours").0;
        let theirs = cache.path().join("holiday-photos");
        fs::create_dir(&theirs).unwrap();
        assert_eq!(cache.clear().unwrap().len(), 1);
        assert!(theirs.exists() && !ours.exists());
    }

    #[test]
    fn a_failed_build_leaves_nothing() {
        let root = tempfile::tempdir().unwrap();
        let cache = Cache::new(root.path(), u64::MAX);
        let failed = cache.load("test", "key", |_| Err::<(), _>("disk full"));
        assert!(failed.unwrap().is_err());
        assert!(cache.entries().unwrap().is_empty());
    }

    #[test]
    fn runs_that_start_together_build_once() {
        let root = tempfile::tempdir().unwrap();
        let cache = Cache::new(root.path(), u64::MAX);
        let builds = AtomicU32::new(0);
        let open_or_build = |directory: PathBuf| {
            if !directory.join("done").exists() {
                builds.fetch_add(1, Ordering::Relaxed);
                std::thread::sleep(std::time::Duration::from_millis(20));
            }
            fs::write(directory.join("done"), "")
        };
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| cache.load("test", "key", open_or_build).unwrap().unwrap());
            }
        });
        assert_eq!(builds.into_inner(), 1);
    }
}
