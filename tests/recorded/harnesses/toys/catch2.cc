#if __has_include(<catch2/catch_all.hpp>)
#include <catch2/benchmark/catch_benchmark.hpp>
#include <catch2/catch_test_macros.hpp>
#else
#define CATCH_CONFIG_MAIN
#define CATCH_CONFIG_ENABLE_BENCHMARKING
#include <catch2/catch.hpp>
#endif
#include <cstdlib>
#include <stdexcept>

static long spin(long n) {
  volatile long sum = 0;
  for (long i = 0; i < n; i++) sum = sum + i;
  return sum;
}
TEST_CASE("Toys") {
  long slowdown = atoi(getenv("SLOWDOWN"));
  BENCHMARK("slowed") { return spin(1000 * slowdown); };
  BENCHMARK("a name that is much too long for the column that Catch2 gives it, 64 times") { return spin(64); };
}
TEST_CASE("Failures") {
  BENCHMARK("broken") { throw std::runtime_error("no input"); return 0; };
}
