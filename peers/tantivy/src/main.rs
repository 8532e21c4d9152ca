//! Stock tantivy over the `exec:` protocol: `tiebreak-tantivy [DIRECTORY]`.

use std::io;

use tiebreak_model::protocol;
use tiebreak_tantivy::Tantivy;

fn main() -> io::Result<()> {
    let mut arguments = std::env::args_os().skip(1);
    let directory = arguments.next();
    let is_flag =
        (directory.as_ref()).is_some_and(|path| path.as_encoded_bytes().starts_with(b"-"));
    if is_flag || arguments.next().is_some() {
        eprintln!("usage: tiebreak verify --target 'exec:tiebreak-tantivy [INDEX_DIRECTORY]'");
        std::process::exit(2);
    }
    let directory = directory.map(Into::into);
    protocol::serve(&Tantivy { directory }, io::stdin().lock(), io::stdout())
}
