use criterion::{black_box, criterion_group, criterion_main, BenchmarkId, Criterion, Throughput};

fn spin(n: u64) -> u64 {
    (0..n).map(black_box).sum()
}

fn toys(c: &mut Criterion) {
    let slowdown: u64 = std::env::var("SLOWDOWN").unwrap().parse().unwrap();
    c.bench_function("slowed", |b| b.iter(|| spin(1000 * slowdown)));
    c.bench_function("a name too long for its column", |b| b.iter(|| spin(10)));
    let mut group = c.benchmark_group("sized");
    group.throughput(Throughput::Bytes(64));
    group.bench_function(BenchmarkId::new("bytes", 64), |b| b.iter(|| spin(64)));
    group.throughput(Throughput::Elements(512));
    group.bench_function(BenchmarkId::new("items", 512), |b| b.iter(|| spin(512)));
    group.finish();
    c.bench_function("broken", |b| b.iter(|| panic!("no input")));
}

criterion_group!(benches, toys);
criterion_main!(benches);
