//! The index cache, under interruption and damage.

use std::fs;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use crate::sandbox::{Sandbox, TIEBREAK, assert_has, finish};

/// Just large enough to be cached.
const VERIFY: &str = "verify http_logs --docs 50k --only hourly_agg_with_filter$";
const REUSED: &str = "already built";

/// The files of the cache's indexes, largest first.
fn index_files(sandbox: &Sandbox) -> Vec<PathBuf> {
    let (mut folders, mut files) = (vec![sandbox.path("cache")], Vec::new());
    while let Some(folder) = folders.pop() {
        for item in fs::read_dir(folder).into_iter().flatten().flatten() {
            match item.metadata() {
                Ok(metadata) if metadata.is_dir() => folders.push(item.path()),
                Ok(metadata) if metadata.len() > 0 => files.push((metadata.len(), item.path())),
                _ => {}
            }
        }
    }
    files.sort();
    files.into_iter().rev().map(|(_, path)| path).collect()
}

#[test]
fn an_index_is_reused_until_it_is_damaged_or_cleared() {
    let sandbox = Sandbox::new();
    let is_reused = || sandbox.expect(0, VERIFY).stderr.contains(REUSED);
    assert_eq!([is_reused(), is_reused()], [false, true]);

    let largest = &index_files(&sandbox)[0];
    let mut bytes = fs::read(largest).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    fs::write(largest, bytes).unwrap();
    assert_eq!([is_reused(), is_reused()], [false, true]);

    assert_has(&sandbox.expect(0, "cache clear").stdout, "in 1 entry");
    assert!(index_files(&sandbox).is_empty());
}

#[test]
fn a_killed_load_leaves_nothing_that_is_mistaken_for_an_index() {
    let sandbox = Sandbox::new();
    let mut child = sandbox
        .command(TIEBREAK, VERIFY)
        .stderr(Stdio::null())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    while index_files(&sandbox).is_empty() && child.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(1));
    }
    child.kill().unwrap();
    child.wait().unwrap();
    assert_has(&sandbox.expect(0, VERIFY).stdout, "1 right, 0 wrong");
}

/// A limit on the size of files fails writes as a full disk does, and needs no privilege.
#[cfg(unix)]
#[test]
fn failed_writes_leave_no_index_and_keep_the_last_run_file() {
    let sandbox = Sandbox::with_cases(&[crate::run::SORTED]);
    let cramped = |code, arguments: &str| {
        let script = format!("trap '' XFSZ; ulimit -f 1; exec \"$0\" {arguments}");
        finish(code, sandbox.command("sh", "-c").args([&script, TIEBREAK]))
    };
    assert_has(&cramped(4, VERIFY).stderr, "File too large");
    assert!(index_files(&sandbox).is_empty());

    sandbox.expect(0, "bench tiny --time 1ms --out out/run.json");
    let before = sandbox.read("out/run.json");
    assert_has(&cramped(2, "bench tiny --time 20ms --out out/run.json").stderr, "cannot write");
    assert_eq!(sandbox.read("out/run.json"), before);
    assert_eq!(fs::read_dir(sandbox.path("out")).unwrap().count(), 1);
}
