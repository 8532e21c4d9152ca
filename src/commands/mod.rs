//! The command line. Each command parses its arguments and calls the library.

mod arguments;
mod bench;
mod budgets;
mod cache;
mod calibrate;
mod gate;
mod generate;
mod report;
mod results;
mod run;
mod search;
mod serve;
mod verify;
mod worker;

use std::io::{self, Write};

use clap::{CommandFactory, Parser, Subcommand};

use crate::exit::Exit;
use crate::targets::without_credentials;

/// Verifies search engines against a naive oracle, then benchmarks them.
#[derive(Parser)]
#[command(
    name = "tiebreak",
    version,
    after_help = "\
Examples:
  tiebreak run                                     Reproduce the published speed-ups
  tiebreak run logs.ndjson                         The same, on your own documents
  tiebreak verify --target http://127.0.0.1:9200   Hunt for wrong answers in OpenSearch
  tiebreak gate http_logs --against main           Is the working tree slower than main?

Exit codes: 0 passed, 1 wrong answer, 2 bad usage or input, 3 slower, 4 nothing could be checked"
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Arguments),
    Generate(generate::Arguments),
    Search(search::Arguments),
    Verify(verify::Arguments),
    Bench(bench::Arguments),
    Gate(gate::Arguments),
    Report(report::Arguments),
    Budgets(budgets::Arguments),
    Calibrate(calibrate::Arguments),
    Serve(serve::Arguments),
    Cache(cache::Arguments),
    Worker(worker::Arguments),
    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  source <(tiebreak completions bash)")]
    Completions {
        shell: clap_complete::Shell,
    },
}

/// Runs the command that this process was given.
pub fn main() -> Exit {
    let command = match Cli::try_parse() {
        Ok(cli) => cli.command,
        Err(error) if error.use_stderr() => {
            print_error(&error.to_string());
            return Exit::BadInput;
        }
        Err(help) => help.exit(),
    };
    crate::interrupt::handle_signals();
    execute(command).unwrap_or_else(|error| {
        print_error(&format!("error: {error:#}\n"));
        Exit::of_error(&error)
    })
}

/// A mistyped URL is echoed, and its password may be in no form that a pattern would find.
fn print_error(message: &str) {
    let mut message = message.to_owned();
    for argument in std::env::args_os() {
        let argument = argument.to_string_lossy();
        let value = argument.strip_prefix("--").and_then(|option| option.split_once('='));
        let value = value.map_or(&*argument, |(_, value)| value);
        let address = value.split_once("://").map_or(value, |(_, address)| address);
        if let Some((user, _)) = address.rsplit_once('@').filter(|(user, _)| user.contains(':')) {
            message = message.replace(&format!("{user}@"), "");
        }
    }
    crate::progress::print(&without_credentials(&message));
}

fn execute(command: Command) -> anyhow::Result<Exit> {
    match command {
        Command::Run(arguments) => arguments.execute(),
        Command::Generate(arguments) => arguments.execute(),
        Command::Search(arguments) => arguments.execute(),
        Command::Verify(arguments) => arguments.execute(),
        Command::Bench(arguments) => arguments.execute(),
        Command::Report(arguments) => arguments.execute(),
        Command::Gate(arguments) => arguments.execute(),
        Command::Budgets(arguments) => arguments.execute(),
        Command::Calibrate(arguments) => arguments.execute(),
        Command::Serve(arguments) => arguments.execute(),
        Command::Cache(arguments) => arguments.execute(),
        Command::Worker(arguments) => arguments.execute(),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "tiebreak", &mut script);
            print(&String::from_utf8(script)?)?;
            Ok(Exit::Success)
        }
    }
}

/// Writes to standard output. A reader that has seen enough, such as `head`, is no error.
fn print(text: &str) -> io::Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_example_in_the_help_parses() {
        let root = Cli::command();
        for command in std::iter::once(&root).chain(root.get_subcommands()) {
            let help =
                command.get_after_help().expect("every command shows an example").to_string();
            for line in help.lines().filter(|line| line.starts_with("  tiebreak ")) {
                let example = line.trim().split("  ").next().unwrap();
                if let Err(error) = Cli::try_parse_from(shlex::split(example).unwrap()) {
                    panic!("{example}: {error}");
                }
            }
        }
    }
}
