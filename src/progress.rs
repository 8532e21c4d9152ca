//! What a command is doing, on standard error: bars on a terminal and plain lines elsewhere.

use std::io::{self, IsTerminal, Write};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use tiebreak_reports::Unit;
use tiebreak_reports::units::printable;

/// How often a log hears from a long step, so that a CI job does not look hung.
const PLAIN_LINE_EVERY: Duration = Duration::from_secs(15);

/// One stage of a command. Its bar goes when it is dropped.
///
/// The bar is drawn only by calls to [`Step::advance`], so nothing runs beside a timed request.
pub struct Step {
    label: String,
    bar: ProgressBar,
    /// When the last plain line was printed. `None` on a terminal.
    last_line: Option<Mutex<Instant>>,
}

impl Step {
    pub fn new(label: &str, total: u64) -> Self {
        let label = printable(label);
        let template = "{prefix} [{bar:24}] {percent:>3}% {elapsed} {wide_msg}";
        let style = ProgressStyle::with_template(template).expect("the template is valid");
        let bar = ProgressBar::new(total)
            .with_style(style.progress_chars("=> "))
            .with_prefix(label.clone());
        bar.tick();
        let last_line = (!io::stderr().is_terminal()).then(|| Mutex::new(Instant::now()));
        Self { label, bar, last_line }
    }

    pub fn advance(&self, done: u64) {
        self.bar.inc(done);
        if let Some(Ok(mut last_line)) = self.last_line.as_ref().map(Mutex::try_lock)
            && last_line.elapsed() >= PLAIN_LINE_EVERY
        {
            *last_line = Instant::now();
            let percent = 100 * self.bar.position() / self.bar.length().unwrap_or(1).max(1);
            note(&format!("{}: {percent}%", self.label));
        }
    }

    /// Names the item in hand, beside the bar.
    pub fn show(&self, item: &str) {
        self.bar.set_message(printable(item));
    }

    /// Prints a line without disturbing the bar.
    pub fn note(&self, line: &str) {
        self.bar.suspend(|| note(line));
    }

    /// Replaces the bar with a line that gives the outcome and the time taken.
    pub fn finish(self, outcome: &str) {
        self.bar.finish_and_clear();
        let took = Unit::Nanos.print(self.bar.elapsed().as_nanos() as f64);
        note(&format!("{}: {outcome} ({took})", self.label));
    }
}

impl Drop for Step {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

pub fn note(line: &str) {
    print(&format!("{}\n", printable(line)));
}

/// Writes to standard error. That nobody reads it any more is no reason to stop.
pub fn print(text: &str) {
    // Only the macro's output is held back by the test runner.
    if cfg!(test) { eprint!("{text}") } else { drop(io::stderr().write_all(text.as_bytes())) }
}
