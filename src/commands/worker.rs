//! `tiebreak worker`

use std::io;

use tiebreak_model::protocol;

use super::arguments::*;
use crate::exit::Exit;
use crate::targets::TargetSpec;

/// Run a target behind the `exec:` protocol, on standard input and output
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  tiebreak verify --target 'exec:other-build/tiebreak worker'")]
pub struct Arguments {
    #[arg(long, value_name = "T", help = TARGET_HELP, default_value = "engine")]
    target: TargetSpec,
    #[command(flatten)]
    target_arguments: TargetArguments,
}

impl Arguments {
    pub fn execute(self) -> anyhow::Result<Exit> {
        let target = self.target.open(&self.target_arguments.options()?)?;
        protocol::serve(target.as_ref(), io::stdin().lock(), io::stdout())?;
        Ok(Exit::Success)
    }
}
