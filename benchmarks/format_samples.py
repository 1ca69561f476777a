"""Synthetic output of any length for every built-in format, as text and as JSON."""

# ruff: noqa: E501

import json
import random
from typing import NamedTuple


class Sample(NamedTuple):
    """In `item`, @N stands for its number in six digits, @I for the bare number, and @V for a value."""

    format: str
    results: int  # in each item. A training step is one
    item: str
    head: str = ""
    tail: str = ""
    between: str = ""

    def text(self, results, seed=0):
        rng = random.Random(seed)
        items = (
            self.item.replace("@N", f"{n:06}")
            .replace("@I", str(n))
            .replace("@V", f"{rng.uniform(100, 120):.3f}")
            for n in range(1, max(results // self.results, 2) + 1)
        )
        return self.head + self.between.join(items) + self.tail


def document(format, results, whole, item):
    """Indented JSON, with the items where `whole` has "@ITEMS"."""
    head, tail = json.dumps(whole, indent=2).split('"@ITEMS"')
    return Sample(format, results, json.dumps(item, indent=2).replace('"@V"', "@V"), head, tail + "\n", ",\n")


def json_lines(format, results, *items, before=""):
    lines = (before + json.dumps(item).replace('"@V"', "@V") + "\n" for item in items)
    return Sample(format, results, "".join(lines))


def mllog(format, results, events):
    records = (
        {"time_ms": 1e12 + n, "key": key, "value": value, "metadata": {}}
        for n, (key, value) in enumerate(events.items())
    )
    return json_lines(format, results, *records, before=":::MLLOG ")


LIST = ["@ITEMS"]
RULE = "-" * 79 + "\n"
SERVING = """\
Namespace(backend='vllm', dataset_name='random', max_concurrency=8, model='org/chat-@N', num_prompts=100, random_input_len=1024, random_output_len=128, request_rate=inf)
Traffic request rate: inf
Maximum request concurrency: 8
@BARS============ Serving Benchmark Result ============
Successful requests:                     100
Benchmark duration (s):                  5.33
Total input tokens:                      102400
Total generated tokens:                  12800
Request throughput (req/s):              18.75
Output token throughput (tok/s):         2@V
Total Token throughput (tok/s):          21@V
""" + "".join(
    f"{title.center(50, '-')}\n" + "".join(f"{f'{kind} {name} (ms):':41}@V\n" for kind in ("Mean", "Median", "P99"))
    for name, title in {"TTFT": "Time to First Token", "TPOT": "Time per Output Token", "ITL": "Inter-token Latency"}.items()
) + "=" * 50 + "\n"  # fmt: skip

# fmt: off
SAMPLES = {
    "Go": Sample("go", 1, "BenchmarkCase@N/size=64-8 \t 1000\t @V ns/op\n", "goos: linux\ngoarch: amd64\npkg: example.com/toy\n", "PASS\n"),
    "Go, JSON": json_lines("go", 1, {"Time": "2026-03-01T12:00:00Z", "Action": "output", "Package": "example.com/toy", "Output": "BenchmarkCase@N/size=64-8 \t 1000\t @V ns/op\n"}),
    "Google Benchmark": Sample("google-benchmark", 2, "BM_Case@N/size:64     @V ns      @V ns        22033\n", f"Running ./toy\nRun on (2 X 2500 MHz CPU s)\n{RULE}Benchmark                 Time             CPU   Iterations\n{RULE}"),
    "Google Benchmark, JSON": document("google-benchmark", 2, {"context": {"executable": "./toy", "num_cpus": 2}, "benchmarks": LIST}, {"name": "BM_Case@N/size:64", "run_name": "BM_Case@N/size:64", "run_type": "iteration", "repetitions": 1, "threads": 1, "iterations": 22033, "real_time": "@V", "cpu_time": "@V", "time_unit": "ns"}),
    "cargo bench": Sample("cargo-bench", 1, "test case_@N ... bench:       @V ns/iter (+/- 12)\n", "running 9 tests\n"),
    "Criterion": Sample("cargo-bench", 1, "Benchmarking case_@N: Warming up for 3.0000 s\ncase_@N             time:   [99.000 µs @V µs 121.00 µs]\n"),
    "Catch2": Sample("catch2", 1, "case @N                                100             1     1.2345 ms\n                                      @V ns     99.000 ns    121.000 ns\n                                      1.2000 ns     1.1000 ns     1.3000 ns\n\n", f"toy is a Catch2 v3.4.0 host application.\n{RULE}Toys\n{RULE}benchmark name                       samples       iterations    est run time\n{RULE}"),
    "JMH": Sample("jmh", 1, "Toy.case@N      64  avgt    5  @V ± 1.250  ns/op\n", "Benchmark       (size)  Mode  Cnt    Score   Error  Units\n"),
    "JMH, JSON": document("jmh", 1, LIST, {"benchmark": "toy.Toy.case@N", "mode": "avgt", "threads": 1, "params": {"size": "64"}, "primaryMetric": {"score": "@V", "scoreUnit": "ns/op", "rawData": [["@V", 101.5, 102.5]]}}),
    "BenchmarkDotNet": Sample("benchmarkdotnet", 2, "| Case@N | 64   | @V ns | 1.24 ns |      32 B |\n", "| Method     | Size | Mean       | Error   | Allocated |\n|----------- |----- |-----------:|--------:|----------:|\n"),
    "BenchmarkDotNet, JSON": document("benchmarkdotnet", 1, {"HostEnvironmentInfo": {}, "Benchmarks": LIST}, {"DisplayInfo": "Toy.Case@N: DefaultJob [Size=64]", "Method": "Case@N", "FullName": "Toys.Toy.Case@N(Size: 64)", "Statistics": {"Mean": "@V", "OriginalValues": ["@V", 101.5, 102.5]}}),
    "hyperfine": Sample("hyperfine", 1, "Benchmark @I: toy @N\n  Time (mean ± σ):     @V ms ±   1.7 ms    [User: 1.0 ms, System: 0.2 ms]\n  Range (min … max):    99.0 ms … 121.0 ms    6 runs\n\n"),
    "hyperfine, JSON": document("hyperfine", 1, {"results": LIST}, {"command": "toy @N", "mean": "@V", "stddev": 1.5, "times": ["@V", 101.5, 102.5], "exit_codes": [0, 0, 0]}),
    "pyperf": Sample("pyperf", 1, "case_@N: Mean +- std dev: @V ms +- 2 ms\n"),
    "pyperf, JSON": document("pyperf", 1, {"benchmarks": LIST, "metadata": {"hostname": "toy"}}, {"metadata": {"name": "case_@N"}, "runs": [{"values": ["@V", 101.5, 102.5]}]}),
    "pytest-benchmark": Sample("pytest-benchmark-table", 1, "test_case[@N]     99.0000 (1.0)     @V (1.05)        10\n", f"------ benchmark: 9 tests ------\nName (time in us)         Min             Median           Rounds\n{RULE}", RULE),
    "pytest-benchmark, JSON": document("pytest-benchmark-json", 1, {"machine_info": {}, "benchmarks": LIST}, {"group": None, "name": "test_case[@N]", "fullname": "test_toy.py::test_case[@N]", "stats": {"min": 99.0, "median": "@V", "rounds": 10}}),
    "asv": Sample("asv", 1, "[50.00%] ··· toy.time_case@N                   @V±2ms\n", "[ 0.00%] · For toy commit 92655051 <main>:\n"),
    "asv, JSON": Sample("asv", 1, '"toy.time_case@N": [[@V], [["64"]]]', '{"commit_hash": "92655051", "env_name": "py3.11", "result_columns": ["result", "params"], "results": {', "}}\n", ", "),
    "github-action-benchmark, custom JSON": document("github-action-benchmark-custom", 1, LIST, {"name": "case @N", "unit": "ms", "value": "@V"}),
    "github-action-benchmark, data.js": Sample("github-action-benchmark", 20, json.dumps({"commit": {"id": "@N" + "a" * 34}, "date": "1772366@N", "tool": "cargo", "benches": [{"name": f"case_{n}", "value": "@V", "unit": "ns/iter"} for n in range(20)]}, indent=2).replace('"@V"', "@V"), 'window.BENCHMARK_DATA = {"lastUpdate": 1, "entries": {"Benchmark": [', "]}}\n", ",\n"),
    "vLLM serve": Sample("vllm-or-sglang", 14, SERVING.replace("@BARS", "")),
    "vLLM serve, JSON": json_lines("vllm-or-sglang", 12, {"backend": "vllm", "model_id": "org/chat-@N", "num_prompts": 100, "request_rate": "inf", "completed": 100, "total_input_tokens": 102400, "total_output_tokens": 12800, "output_throughput": "@V"} | {f"{kind}_{name}_ms": "@V" for name in ("ttft", "tpot", "itl") for kind in ("mean", "median", "p99")}),
    "vLLM latency": Sample("vllm-latency", 3, "Namespace(model='org/chat-@N', batch_size=8, num_iters=30)\nAvg latency: @V seconds\n50% percentile latency: @V seconds\n99% percentile latency: @V seconds\n"),
    "vLLM latency, JSON": json_lines("vllm-latency", 3, {"model_id": "org/chat-@N", "avg_latency": "@V", "latencies": ["@V", 101.5], "percentiles": {"50": "@V", "99": "@V"}}),
    "vLLM throughput": Sample("vllm-throughput", 3, "Namespace(model='org/chat-@N', hf_max_batch_size=None)\nThroughput: 12.50 requests/s, 3@V total tokens/s, @V output tokens/s\n"),
    "vLLM throughput, JSON": json_lines("vllm-throughput", 2, {"model_id": "org/chat-@N", "total_num_tokens": 9000, "requests_per_second": 12.5, "tokens_per_second": "@V"}),
    "SGLang one batch": Sample("sglang-one-batch", 4, "Prefill. latency: 0.25000 s, throughput:   4096.00 token/s\nDecode 0. Batch size: @I, latency: 0.20000 s, throughput:     20.00 token/s\nDecode.  median latency: 0.01000 s, median throughput:    @V token/s\n"),
    "SGLang one batch, JSON": Sample("sglang-one-batch", 4, '{"batch_size": @I, "input_len": 256, "output_len": 16, "prefill_latency": 0.25, "prefill_throughput": @V, "median_decode_latency": 0.01, "median_decode_throughput": @V}\n'),
    "SGLang one batch, server": Sample("sglang-one-batch-server", 4, "batch size: @I\ninput_len: 1024\noutput_len: 128\nlatency: 3.74 s\ninput throughput: 20@V tok/s\noutput throughput: @V tok/s\nlast_ttft: 0.82 s\n"),
    "vLLM startup": Sample("vllm-startup", 3, "+ vllm bench startup --model org/chat-@N\nSTARTUP TIME BENCHMARK RESULTS\n\nCOLD STARTUP:\nAvg startup time: @V seconds\nAvg compilation time: 20.10 seconds\n\nWARM STARTUP:\nAvg startup time: 19.51 seconds\n"),
    "trtllm-bench": Sample("trtllm-bench", 3, "= PYTORCH BACKEND\nModel:\t\torg/chat-@N\n= REQUEST DETAILS\nNumber of requests: 300\n= PERFORMANCE OVERVIEW\nTotal Output Throughput (tokens/sec): 5@V\nAverage time-to-first-token [TTFT] (ms): @V\n-- Time-to-First-Token [TTFT] Breakdown (ms)\n[TTFT] P99    : 192.7514\n"),
    "GenAI-Perf": Sample("genai-perf", 4, "+ genai-perf profile -m org/chat-@N --concurrency 8\n┃ Statistic ┃ avg ┃ p99 ┃\n│ Time to First Token (ms) │ @V │ 168.82 │\n│ Request Latency (ms) │ 1@V │ 1715.99 │\n└────┘\n"),
    "GuideLLM": Sample("guidellm", 4, "| concurrent@@I | 1.04 | 1.51 | @V | 129.7 |\n", "✔ OpenAIHTTPBackend backend validated with model org/chat\n| Benchmark     | Request Latency || TTFT        ||\n| Strategy      | Sec             || ms          ||\n|               | Mean   | p95    | Mdn  | p95  |\n|---------------|-----|\n", "|===============|=====|\n"),
    "lm-eval": Sample("lm-eval", 2, "|task_@N|      3|none  |     5|acc   |↑  |@V|±  |0.0108|\n", "hf (pretrained=org/chat), gen_kwargs: (None), limit: None, num_fewshot: 5, batch_size: 8\n|Tasks|Version|Filter|n-shot|Metric|   |Value |   |Stderr|\n|-----|------:|------|-----:|------|---|-----:|---|-----:|\n"),
    "llama-bench": Sample("llama-bench", 1, "| toy @N | CUDA | 99 | pp512 | @V ± 0.10 |\n", "| model | backend | ngl | test | t/s |\n|-|-|-|-|-|\n", "\nbuild: abc1234 (7)\n"),
    "llama-bench, JSON": json_lines("llama-bench", 1, {"build_commit": "abc1234", "build_number": 7, "backends": "CUDA", "model_type": "toy @N", "n_batch": 2048, "n_gpu_layers": 99, "n_prompt": 512, "n_gen": 0, "avg_ts": "@V", "samples_ts": ["@V", 101.5]}),
    "trtexec": Sample("trtexec", 5, "&&&& RUNNING TensorRT.trtexec # trtexec --onnx=net@N.onnx\n[03/01/2026-12:00:00] [I] Throughput: @V qps\n[03/01/2026-12:00:00] [I] Latency: min = 1 ms, max = 300 ms, mean = @V ms, median = @V ms, percentile(99%) = 250 ms\n&&&& PASSED TensorRT.trtexec # trtexec --onnx=net@N.onnx\n"),
    "MLPerf Inference": Sample("mlperf-loadgen", 4, "MLPerf Results Summary\nSUT name : toy@N\nScenario : Offline\nSamples per second: @V\nResult is : VALID\nMean latency (ns) : 1200\n99.00 percentile latency (ns) : 1900\nNo errors encountered during test.\n"),
    "MLPerf Inference, MLLOG": mllog("mlperf-loadgen-detail", 3, {"sut_name": "toy@N", "effective_scenario": "Offline", "result_validity": "VALID", "result_samples_per_second": "@V", "result_mean_latency_ns": 1200}),
    "MLPerf Training": mllog("mlperf-training", 1, {"tracked_stats": {"throughput": "@V"}}),
    "torchtitan": Sample("torchtitan", 1, "[rank0]:[titan] 2026-03-01 12:00:00,678 - root - INFO - \x1b[31mstep: @I  \x1b[32mloss:  7.25  grad_norm:  1.2000  memory: 40.50GiB(51.00%)  tps: 6,100  tflops: @V  mfu: 31.50%\x1b[39m\n"),
    "Megatron-LM": Sample("megatron", 1, " [2026-03-01 12:00:00] iteration @I/ 9000000 | consumed samples: 64 | elapsed time per iteration (ms): @V | throughput per GPU (TFLOP/s/GPU): 410.5 | global batch size:    64 | lm loss: 1.08E+01 | number of nan iterations:   0 |\n"),
    "nanoGPT": Sample("nanogpt", 1, "iter @I: loss 3.1462, time @Vms, mfu 26.14%\n"),
    "modded-nanogpt": Sample("modded-nanogpt", 1, "step:@I/9000000 train_time:@I00ms step_avg:@Vms\n"),
    "Hugging Face Trainer": Sample("hf-trainer", 3, "{'eval_loss': 1.5, 'eval_runtime': @V, 'eval_samples_per_second': 24.453, 'eval_steps_per_second': 3.1, 'epoch': @I.0}\n"),
    "Hugging Face Trainer, JSON": document("hf-trainer", 3, {"global_step": 9, "log_history": LIST}, {"eval_loss": 1.5, "eval_runtime": "@V", "eval_samples_per_second": 24.453, "eval_steps_per_second": 3.1}),
    "nccl-tests": Sample("nccl-tests", 6, "  1@N  262144  float  sum  -1  @V  25.00  25.25  0  @V  26.00  26.25  0\n", "# Collective test starting: all_reduce_perf\n#  size  count  type  redop  root  time  algbw  busbw #wrong  time  algbw  busbw #wrong\n"),
    "Dynamo harness": Sample("dynamo-harness", 1, "cuda train model_@N                        @Vx p=0.00\n"),
    "Dynamo harness, CSV": Sample("dynamo-csv", 3, "cuda,model_@N,8,1.25,@V,88.25\n", "dev,name,batch_size,speedup,abs_latency,compilation_latency\n"),
    "Dynamo comparison": Sample("dynamo-comparison", 2, "model_@N  @V  @V  +0.0%\n", "model  backed_ms  unbacked_ms  diff\n"),
    "Dynamo smoke test": Sample("dynamo-smoke-test", 1, "hf_Model@N                     @V\n"),
    "Dynamo checkers": Sample("dynamo-checkers", 1, "model_@N                        PASS\n"),
    "Dynamo scaled metrics": Sample("dynamo-scaled", 1, "defaults-abs_latency-x1000: @V\n"),
    "Inductor counters": Sample("inductor-counters", 2, "Counter({'pattern_matcher_nodes': @I, 'batch_linear': 2})\n"),
    "pr_time_benchmarks": Sample("pr-time-benchmarks", 1, "PASS: benchmark ('case_@N', 'instruction_count') pass, actual result 60000 +1.69% is within expected 59000\n"),
    "tritonbench": Sample("tritonbench", 2, " @N          @V           @V\n", "$ python run.py --op softmax\n  x_val    naive-latency    triton-latency\n-------  ---------------  ----------------\n"),
    "TorchBench run.py": Sample("torchbench-run", 2, "Running eval method from model_@N on cuda in eager mode with input batch size 32 and precision fp16.\nGPU Time:              @V milliseconds\nCPU Total Wall Time:   @V milliseconds\n"),
    "TorchBench, JSON": Sample("torchbench-json", 1, '"test_eval[model_@N-cuda-eager]_latency": @V', '{"name": "torch-nightly", "environ": {}, "metrics": {\n', "}}\n", ",\n"),
    "PyTorch's v3 records": json_lines("pytorch-v3", 1, {"benchmark": {"name": "toys", "extra_info": {"device": "cuda"}}, "model": {"name": "model_@N"}, "metric": {"name": "latency_ms", "benchmark_values": ["@V", 101.5]}}),
    "torch.utils.benchmark": Sample("torch.utils.benchmark", 1, "<torch.utils.benchmark.utils.common.Measurement object at 0x7f8a0141eed0>\ncase @N\n  Median: @V us\n  195 measurements, 100 runs per measurement, 1 thread\n"),
    "torch.utils.benchmark's Compare": Sample("torch.utils.benchmark's Compare", 2, "      case @N  |  @V  |  @V\n", "[------------ toys ------------]\n                   |    sum    |  product\n1 threads: ----------------------\n", "\nTimes are in microseconds (us).\n"),
    "operator_benchmark": Sample("operator_benchmark", 1, "# Benchmarking PyTorch: add\n# Mode: Eager\n# Name: add_M@N\nForward Execution Time (us) : @V\n\n"),
    "Triton's perf_report": Sample("triton", 2, "@N  1@N.0        @V       @V\n", "toy-performance:\n             size  Triton (GB/s)  Torch (GB/s)\n0       1000000.0        100.125       100.125\n"),
}
# fmt: on
