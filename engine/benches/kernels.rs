//! The block kernels, on one block that stays in the CPU's cache.

use std::hint::black_box;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use tiebreak_engine::blocks::kernels::{self, Codes};
use tiebreak_engine::blocks::{BLOCK_DOCS, BLOCK_WORDS, Mask};

fn scramble(seed: usize) -> u64 {
    (seed as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29)
}

fn block_kernels(criterion: &mut Criterion) {
    let wide: Vec<u64> = (0..BLOCK_DOCS).map(scramble).collect();
    let bytes: Vec<u8> = wide.iter().map(|&code| code as u8).collect();
    let shorts: Vec<u16> = wide.iter().map(|&code| code as u16).collect();
    let words: Vec<u32> = wide.iter().map(|&code| code as u32).collect();
    // Three documents in four, as under a common term.
    let mask = Mask(std::array::from_fn(|at| scramble(at) | scramble(at + 64)));

    let mut group = criterion.benchmark_group("kernels");
    group.throughput(Throughput::Elements(BLOCK_DOCS as u64));
    group.bench_function("count_ones", |bencher| bencher.iter(|| black_box(&mask).count()));
    let mut docs = Vec::new();
    group.bench_function("list_docs", |bencher| {
        bencher.iter(|| kernels::list_docs(black_box(&mask), 0, &mut docs))
    });
    for (bits, codes) in [
        (8, Codes::U8(&bytes)),
        (16, Codes::U16(&shorts)),
        (32, Codes::U32(&words)),
        (64, Codes::U64(&wide)),
    ] {
        group.bench_function(format!("keep_in_range/{bits}"), |bencher| {
            bencher.iter(|| {
                let mut kept = mask.clone();
                kernels::keep_in_range(black_box(codes), 20, 200, &mut kept, 0..BLOCK_WORDS);
                kept
            });
        });
        group.bench_function(format!("totals/{bits}"), |bencher| {
            bencher.iter(|| kernels::totals(black_box(codes), &mask))
        });
    }
    group.finish();
}

criterion_group!(benches, block_kernels);
criterion_main!(benches);
