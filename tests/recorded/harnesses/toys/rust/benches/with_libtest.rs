#![feature(test)]
extern crate test;
use test::{black_box, Bencher};

fn spin(n: u64) -> u64 {
    (0..n).map(black_box).sum()
}

#[bench]
fn slowed(b: &mut Bencher) {
    let slowdown: u64 = std::env::var("SLOWDOWN").unwrap().parse().unwrap();
    b.iter(|| spin(1000 * slowdown));
}

#[bench]
fn sized(b: &mut Bencher) {
    b.bytes = 64;
    b.iter(|| spin(64));
}

#[bench]
fn broken(_: &mut Bencher) {
    panic!("no input");
}

#[test]
fn not_a_benchmark() {}
