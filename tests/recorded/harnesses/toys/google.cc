#include <benchmark/benchmark.h>
#include <cstdlib>

static void spin(benchmark::State& state, long n) {
  for (auto _ : state)
    for (long i = 0; i < n; i++) benchmark::DoNotOptimize(i);
}
static void slowed(benchmark::State& state) { spin(state, 1000 * atoi(getenv("SLOWDOWN"))); }
static void sized(benchmark::State& state) {
  spin(state, state.range(0));
  state.SetBytesProcessed(state.iterations() * state.range(0));
  state.SetItemsProcessed(state.iterations());
  state.SetComplexityN(state.range(0));
  state.counters["hits"] = 1500;
  state.counters["rate"] = benchmark::Counter(state.iterations(), benchmark::Counter::kIsRate);
  state.SetLabel("a label");
}
static void broken(benchmark::State& state) { state.SkipWithError("no input"); }
template <class A, class B> void pair_mean(benchmark::State& state) { spin(state, 100); }

BENCHMARK(slowed);
BENCHMARK(sized)->ArgName("size")->Arg(64)->Arg(4096)->Unit(benchmark::kMicrosecond)->Complexity();
BENCHMARK_TEMPLATE(pair_mean, int, long)->Threads(2)->UseRealTime();
BENCHMARK(pair_mean<int, int>)->Name("rolling_mean");
BENCHMARK(broken);
BENCHMARK_MAIN();
