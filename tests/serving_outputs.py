"""Synthetic output of serving benchmarks that cannot run here, laid out as their printing code does."""

import json


def table(*rows, title="Serving"):
    lines = (row if isinstance(row, str) else f"{row[0] + ':':<40} {row[1]:<10}" for row in rows)
    return "\n".join([f" {title} Benchmark Result ".center(50, "="), *lines, "=" * 50, ""])


def vllm_serve(
    rate="inf", concurrency=8, inputs=1024, speed=2400.254, failed=0, model="org/chat-8b", means=None, **asked
):
    """The text, and the JSON. `means` are the requests' lengths, where they are not those asked for."""
    mean_input, mean_output = means or (inputs - 1, 128)
    done = 100 - failed
    speed *= done > 0
    record = {
        "date": "20260301-120000",
        "backend": "vllm",
        "model_id": model,
        "tokenizer_id": model,
        "num_prompts": 100,
        **dict(pair.split("=") for pair in asked.get("metadata", ())),
        "request_rate": rate,
        "burstiness": 1.0,
        "max_concurrency": concurrency,
        "completed": done,
        "failed": failed,
        "total_input_tokens": round(done * mean_input),
        "total_output_tokens": round(done * mean_output),
        "request_throughput": speed / 128,
        "request_goodput": None,
        "output_throughput": speed,
        "median_ttft_ms": 41.257,
        "std_ttft_ms": 3.0,
        "p99.9_ttft_ms": 90.501,
    }
    text = (
        "Namespace(subparser='bench', dispatch_function=<function cmd at 0x7f>, num_prompts=100, "
        f"dataset_name='random', dataset_path=None, sonnet_input_len=550, random_input_len={inputs}, "
        f"random_output_len=128, backend='vllm', max_concurrency={concurrency}, model='{model}', "
        f"input_len=None, request_rate={rate}, burstiness=1.0, percentile_metrics='ttft,tpot'"
        + "".join(f", {name}={value!r}" for name, value in asked.items())
        + ")\n"
        f"Traffic request rate: {rate}\nBurstiness factor: 1.0 (Poisson process)\n"
        f"Maximum request concurrency: {concurrency}\n" + "Waiting for the requests\n" * 60
    ) + table(
        ("Successful requests", done),
        ("Failed requests", failed),
        *[("Maximum request concurrency", concurrency)] * bool(concurrency),
        *[("Request rate configured (RPS)", f"{float(rate):.2f}")] * (rate != "inf"),
        ("Total input tokens", record["total_input_tokens"]),
        ("Total generated tokens", record["total_output_tokens"]),
        ("Request throughput (req/s)", f"{speed / 128:.2f}"),
        ("Output token throughput (tok/s)", f"{speed:.2f}"),
        ("Peak concurrent requests", "14.00"),
        "Time to First Token".center(50, "-"),
        ("Median TTFT (ms)", "41.26"),
        ("P99.9 TTFT (ms)", "90.50"),
    )
    return text, json.dumps(record) + "\n"


def engine(model="org/chat-8b", tp=1, draft=None):
    draft = draft and f"SpeculativeConfig(method='eagle', model='{draft}', num_spec_tokens=3)"
    return (
        "(EngineCore pid=7) INFO 03-01 12:00:00 [core.py:77] Initializing a V1 LLM engine (v0.11.0) with "
        f"config: model='{model}', speculative_config={draft}, tensor_parallel_size={tp}, quantization=None\n"
    )


def one_batch(size, inputs, outputs, prefill=0.251237, step=0.010014):
    """The text, and the JSON."""
    total = prefill + step * (outputs - 1)
    speeds = size * inputs / prefill, size / step, size * (inputs + outputs) / total
    decode = f"Decode.  median latency: {step:6.5f} s, median throughput: {speeds[1]:9.2f} token/s\n"
    text = (
        f"Prefill. latency: {prefill:6.5f} s, throughput: {speeds[0]:9.2f} token/s\n{decode * (outputs > 1)}"
        f"Total. latency: {total:6.3f} s, throughput: {speeds[2]:9.2f} token/s\n"
    )
    record = {"batch_size": size, "input_len": inputs, "output_len": outputs}
    return text, json.dumps(record | {"prefill_latency": prefill, "prefill_throughput": speeds[0]}) + "\n"


def sglang(done=50):
    asked = {"backend": "sglang", "dataset_name": "random", "random_input_len": 512, "random_output_len": 64}
    printed = ", ".join(f"{name}={value!r}" for name, value in asked.items())
    text = (
        f"benchmark_args=Namespace({printed}, model=None, num_prompts=50, request_rate=4.0)\n"
        f"Namespace({printed}, model='org/chat-8b', num_prompts=50, request_rate=4.0)\n"
    ) + table(
        ("Backend", "sglang"),
        ("Traffic request rate", "4.0"),
        ("Max request concurrency", "not set"),
        ("Successful requests", done),
        ("Total token throughput (tok/s)", "1150.50"),
        ("Concurrency", "3.71"),
        ("Mean E2E Latency (ms)", "930.25"),
    )
    record = asked | {
        "request_rate": 4.0,
        "max_concurrency": None,
        "server_info": {"model_path": "org/chat-8b"},
        "completed": done,
        "total_input_tokens": 12000,
        "total_throughput": 1150.5,
        "concurrency": 3.71,
        "mean_e2e_latency_ms": 930.25,
        "errors": [""] * done + ["timed out"] * (50 - done),
    }
    return text, json.dumps(record) + "\n"


SGLANG_OFFLINE = (
    table(
        ("Backend", "engine"),
        ("Successful requests", 10),
        ("Total input tokens", 9),
        ("Output token throughput (tok/s)", "800.25"),
        title="Offline Throughput",
    ),
    '{"backend": "engine", "successful_requests": 10, "total_input_tokens": 9, '
    '"output_throughput": 800.25}\n',
)
_BATCH = (
    "Prefill. latency: {} s, throughput:   4096.00 token/s\n"
    "Decode 0. Batch size: 4, latency: 0.20000 s, throughput:     20.00 token/s\n"
    "Decode.  median latency: 0.01000 s, median throughput:    400.00 token/s\n"
)
SGLANG_ONE_BATCH = (
    f"Warmup ...\n{_BATCH.format(9.5)}Benchmark ...\n{_BATCH.format(0.25)}",
    '{"batch_size": 4, "input_len": 256, "output_len": 16, "prefill_latency": 0.25, '
    '"prefill_throughput": 4096.0, "median_decode_latency": 0.01, "median_decode_throughput": 400.0}\n',
)
VLLM_0_3 = (
    "Successful requests: 100\nBenchmark duration: 8.5 s\nTotal input tokens: 21000\n"
    "Request throughput: 11.76 requests/s\nMedian TTFT: 180.25 ms\n"
)
LATENCY = (
    "Avg latency: 1.5 seconds\n50% percentile latency: 1.25 seconds\n99% percentile latency: 2.125 seconds\n",
    json.dumps(
        {"avg_latency": 1.5, "latencies": [1, 1.25, 2.25], "percentiles": {50: 1.25, 99: 2.125}}, indent=4
    ),
)
THROUGHPUT = (
    "Throughput: 12.50 requests/s, 3200.75 tokens/s\n",
    '{"num_requests": 8, "total_num_tokens": 9, "requests_per_second": 12.5, "tokens_per_second": 3200.75}\n',
)


def trtexec(flags="--fp16 --shapes=x:8x3", options=("Precision: FP32+FP16", "Input inference shape: x=8x3")):
    banner = f"TensorRT.trtexec [TensorRT v100300] # trtexec --onnx=models/net.onnx {flags}\n"
    lines = [
        "=== Model Options ===",
        "Model: models/net.onnx",
        *options,
        "=== Device Information ===",
        "Selected Device: NVIDIA L4",
        *["[TRT] Timing a tactic"] * 60,
        "=== Performance summary ===",
        "Throughput: 950.25 qps",
        "Latency: min = 1 ms, max = 3 ms, mean = 1.25 ms, median = 1.125 ms, percentile(99%) = 2.5 ms",
        "H2D Latency: min = 0 ms, max = 0 ms, mean = 0 ms, median = 0 ms, percentile(99%) = 0 ms",
        "Total Host Walltime: 3.001 s",
    ]
    logged = "".join(f"[03/01/2026-12:00:00] [I] {line}\n" for line in lines)
    return f"&&&& RUNNING {banner}{logged}&&&& PASSED {banner}"


TRTEXEC_7 = "".join(
    f"[03/01/2021-12:00:00] [I] {line}\n"
    for line in (
        "Host Latency",
        "min: 4 ms (end to end 8 ms)",
        "median: 4.5 ms (end to end 9 ms)",
        "percentile: 5.5 ms at 99% (end to end 10 ms at 99%)",
        "throughput: 0 qps",
        "Enqueue Time",
        "median: 0.25 ms",
        "GPU Compute",
        "mean: 3.75 ms",
    )
)


def training(status="success", ranks=("",), start=1_772_366_400):
    events = [
        (0, "submission_benchmark", "bert", {}),
        (0, "global_batch_size", 256, {}),
        (5, "run_start", None, {}),
        *((10 * n, "tracked_stats", {"throughput": 900 + n}, {"step": n}) for n in (1, 2, 3)),
        (95.5, "run_stop", None, {"status": status}),
    ]
    records = (
        {"time_ms": (start + at) * 1000, "key": k, "value": v, "metadata": m} for at, k, v, m in events
    )
    return "".join(f"{rank}:::MLLOG {json.dumps(record)}\n" for record in records for rank in ranks)


def llama_table(column, *values, build="abc1234"):
    lines = (
        f"| m 7B | CUDA | 99 | {value} | pp 512 | {n}.50 ± 0.10 |\n" for n, value in enumerate(values, 1)
    )
    header = f"| model | backend | ngl | {column} | test | t/s |\n|-|-|-|-|-|-|\n"
    return f"{header}{''.join(lines)}\nbuild: {build} (7)\n"
