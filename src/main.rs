use std::process::ExitCode;

// The system allocator's page faults and locks would be a visible share of a fast request's time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    tiebreak::commands::main().into()
}
