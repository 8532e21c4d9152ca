//! `tiebreak cache`

use tiebreak_reports::Unit;

use super::print;
use crate::cache::{Cache, Entry};
use crate::exit::{Exit, SetupError};

/// Show or clear the cache of built indexes
#[derive(clap::Args)]
#[command(after_help = "\
TIEBREAK_CACHE moves the cache, and TIEBREAK_CACHE_GB bounds it (20 by default).

Examples:
  tiebreak cache
  tiebreak cache clear")]
pub struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Remove everything that no running command has open
    Clear,
}

impl Arguments {
    pub fn execute(self) -> anyhow::Result<Exit> {
        let cache = Cache::from_environment()?;
        let place = cache.path().display();
        let trouble = |cause| SetupError(cache.trouble(&cause));
        if let Some(Action::Clear) = self.action {
            let removed = cache.clear().map_err(trouble)?;
            print(&format!("Removed {}\n", size(&removed)))?;
        }
        let held = size(&cache.entries().map_err(trouble)?);
        let limit = Unit::Bytes.print(cache.limit_bytes as f64);
        print(&format!("{place} holds {held}, of at most {limit}\n"))?;
        Ok(Exit::Success)
    }
}

fn size(entries: &[Entry]) -> String {
    let bytes: u64 = entries.iter().map(|entry| entry.bytes).sum();
    let ending = if entries.len() == 1 { "y" } else { "ies" };
    format!("{} in {} entr{ending}", Unit::Bytes.print(bytes as f64), entries.len())
}
