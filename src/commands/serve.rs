//! `tiebreak serve`

use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;

use anyhow::Context;

use super::print;
use crate::exit::{Exit, SetupError};
use crate::interrupt::Cleanup;

/// Serve the engine on loopback, behind the part of OpenSearch's API that benchmarks use
#[derive(clap::Args)]
#[command(after_help = "\
It is not a database: its indexes are deleted when it stops.

Examples:
  tiebreak serve --port 9300
  tiebreak bench http_logs --target http://127.0.0.1:9300 --out run.json")]
pub struct Arguments {
    /// The port on 127.0.0.1; 0 takes a free one
    #[arg(long, default_value_t = 9200)]
    port: u16,
    /// Where to make the folder for sources and indexes [default: the temporary folder]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
}

impl Arguments {
    pub fn execute(self) -> anyhow::Result<Exit> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, self.port))
            .map_err(|cause| SetupError(format!("cannot listen on port {}: {cause}", self.port)))?;
        let parent = self.data.unwrap_or_else(std::env::temp_dir);
        let folder = tempfile::TempDir::with_prefix_in("tiebreak-serve-", &parent)
            .with_context(|| format!("cannot make a folder in {}", parent.display()))?;
        let path = folder.path().to_owned();
        let _removal = Cleanup::new(move || drop(folder));
        print(&format!("Listening on http://{}\n", listener.local_addr()?))?;
        crate::serve::serve(listener, &path)?;
        Ok(Exit::Success)
    }
}
