//! What a run file says about where, when and how it was made.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{fs, thread};

use jiff::Timestamp;
use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};
use tiebreak_reports::{Machine, Run};

use crate::targets::without_credentials;

/// An empty run, stamped with this process's command line, the time and the machine.
pub fn start_run(seed: u64) -> Run {
    let arguments = std::env::args_os().skip(1);
    let arguments = arguments.map(|argument| without_credentials(&argument.to_string_lossy()));
    Run {
        version: env!("CARGO_PKG_VERSION").to_owned(),
        command: format!("tiebreak {}", shell_words(arguments)),
        started: format!("{:.3}", Timestamp::now()),
        seed,
        machine: describe(),
        ..Run::default()
    }
}

/// Records the time and memory that the run has taken.
pub fn finish_run(run: &mut Run) {
    if let Ok(started) = run.started.parse::<Timestamp>() {
        let elapsed = Timestamp::now().duration_since(started);
        run.elapsed_nanos = elapsed.as_nanos().try_into().unwrap_or_default();
    }
    run.peak_memory_bytes = process_bytes("VmHWM:");
}

/// Words as a POSIX shell would need them typed.
pub fn shell_words(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let quoter = shlex::Quoter::new().allow_nul(true);
    let quote = |word: &str| quoter.quote(word).expect("only NUL is refused").into_owned();
    let quoted: Vec<_> = words.into_iter().map(|word| quote(word.as_ref())).collect();
    quoted.join(" ")
}

/// Runs `job`, and gives the most that resident memory grew meanwhile, where the system tells.
pub fn with_memory_growth<T>(job: impl FnOnce() -> T) -> (T, Option<u64>) {
    let resident = || process_bytes("VmRSS:");
    let before = resident();
    let (running, finished) = mpsc::channel::<()>();
    thread::scope(|scope| {
        let watcher = scope.spawn(move || {
            let mut most = before;
            let tick = Duration::from_millis(50);
            while finished.recv_timeout(tick) == Err(RecvTimeoutError::Timeout) {
                most = most.max(resident());
            }
            most.max(resident())
        });
        let result = {
            let _running = running;
            job()
        };
        let most = watcher.join().expect("reading memory does not panic");
        (result, most.zip(before).map(|(most, before)| most - before))
    })
}

/// Whether half a core or more is at work while this thread sleeps. The load average alone would
/// also count a run that has just ended.
pub fn is_still_busy() -> bool {
    let wanted = RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing().with_usage());
    System::new_with_specifics(wanted).map_or(true, |mut system| {
        thread::sleep(sysinfo::MINIMUM_CPU_UPDATE_INTERVAL);
        system.refresh_cpu_usage();
        system.cpus().iter().map(sysinfo::Cpu::usage).sum::<f32>() >= 50.0
    })
}

/// A line of Linux's account of this process.
fn process_bytes(key: &str) -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let value = status.lines().find_map(|line| line.strip_prefix(key))?;
    Some(value.trim().strip_suffix(" kB")?.parse::<u64>().ok()? * 1024)
}

fn describe() -> Machine {
    let wanted = RefreshKind::nothing()
        .with_cpu(CpuRefreshKind::nothing())
        .with_memory(MemoryRefreshKind::nothing().with_ram());
    let system = System::new_with_specifics(wanted).ok();
    let cpu = system.as_ref().and_then(|system| system.cpus().first());
    let os = System::long_os_version().unwrap_or_else(|_| std::env::consts::OS.into());
    Machine {
        cpu: cpu.map_or("unknown", |cpu| cpu.brand().trim()).to_owned(),
        cores: thread::available_parallelism().map_or(1, usize::from),
        memory_bytes: system.as_ref().map_or(0, System::total_memory),
        os: format!("{os}, {}", std::env::consts::ARCH),
        load_average: System::load_average().map_or(0.0, |load| load.one),
        debug_build: cfg!(debug_assertions),
    }
}
