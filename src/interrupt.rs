//! Removes what a command has put elsewhere, whether it ends, fails or is interrupted.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, Once, PoisonError, RwLock, mpsc};
use std::thread;
use std::time::Duration;

/// What a shell reports for a program that Ctrl-C ended.
const INTERRUPTED: i32 = 130;
/// How long an interrupt waits for a request that is under way.
const PATIENCE: Duration = Duration::from_secs(10);

static PENDING: Mutex<BTreeMap<u64, Box<dyn FnOnce() + Send>>> = Mutex::new(BTreeMap::new());
/// An interrupt takes this for writing and never gives it back.
static RUNNING: RwLock<()> = RwLock::new(());

/// An action that runs once: when this is dropped, or on a signal under [`handle_signals`].
pub struct Cleanup(u64);

impl Cleanup {
    pub fn new(action: impl FnOnce() + Send + 'static) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let id = NEXT.fetch_add(1, Ordering::Relaxed);
        let mut pending = PENDING.lock().unwrap_or_else(PoisonError::into_inner);
        pending.insert(id, Box::new(action));
        Self(id)
    }
}

impl Drop for Cleanup {
    fn drop(&mut self) {
        uninterrupted(|| {
            let action = PENDING.lock().unwrap_or_else(PoisonError::into_inner).remove(&self.0);
            action.into_iter().for_each(|action| action());
        });
    }
}

/// Runs `work` wholly before the clean-ups of an interrupt, or not at all. A bulk request that
/// arrived after its index was deleted would create the index again. Calls must not be nested.
pub fn uninterrupted<T>(work: impl FnOnce() -> T) -> T {
    let _running = RUNNING.read();
    work()
}

/// Keeps uninterrupted work from starting, and says whether what had started ended in time.
fn stop_other_work() -> bool {
    let (stopped, has_stopped) = mpsc::channel();
    thread::spawn(move || {
        std::mem::forget(RUNNING.write());
        stopped.send(()).ok();
    });
    has_stopped.recv_timeout(PATIENCE).is_ok()
}

/// Makes Ctrl-C, SIGTERM and SIGHUP run the pending clean-ups before the process exits.
pub fn handle_signals() {
    static INSTALL: Once = Once::new();
    let clean_up_and_exit = || {
        if !stop_other_work() {
            crate::progress::note("warning: a write got no answer, and may bring its index back");
        }
        let pending = std::mem::take(&mut *PENDING.lock().unwrap_or_else(PoisonError::into_inner));
        pending.into_values().for_each(|action| action());
        std::process::exit(INTERRUPTED);
    };
    INSTALL.call_once(|| {
        if let Err(cause) = ctrlc::set_handler(clean_up_and_exit) {
            crate::progress::note(&format!("warning: Ctrl-C will not clean up: {cause}"));
        }
    });
}
