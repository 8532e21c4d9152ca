//! The file that holds a segment's skip index and other structures.

#![no_main]

use std::fs;
use std::path::Path;

use tiebreak_engine::{Index, Storage, check_structures};
use tiebreak_fuzz::DATASETS;

/// Seeds the corpus with files as the engine writes them today.
fn write_seeds() {
    let fuzz = Path::new(env!("CARGO_MANIFEST_DIR"));
    let corpus = fuzz.join("corpus/skip_index");
    for (number, dataset) in DATASETS.iter().enumerate() {
        let folder = fuzz.join(format!("target/seed-indexes/{number}"));
        Index::build(dataset, &Storage::Dir(folder.clone()), &|_| ()).unwrap();
        let mut files =
            walkdir::WalkDir::new(folder).into_iter().map(|entry| entry.unwrap().into_path());
        let file = files.find(|path| path.extension().is_some_and(|extension| extension == "skip"));
        let bytes = fs::read(file.unwrap()).unwrap();
        let seed = without_footer(&bytes);
        check_structures(seed).expect("a seed is well formed");
        fs::write(corpus.join(format!("seed-{number}")), seed).unwrap();
    }
}

/// tantivy ends each file with a footer, the footer's length, and four bytes of magic.
fn without_footer(file: &[u8]) -> &[u8] {
    let (rest, length) = file[..file.len() - 4].split_last_chunk().unwrap();
    &rest[..rest.len() - u32::from_le_bytes(*length) as usize]
}

libfuzzer_sys::fuzz_target!(init: write_seeds(), |input: &[u8]| {
    let _ = check_structures(input);
});
