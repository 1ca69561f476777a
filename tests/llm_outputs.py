"""Synthetic output of LLM benchmarks and lm-eval, laid out as their printing code does: text, then JSON."""

import json

LM_EVAL = (
    """\
vllm ({'pretrained': 'acme/otter-7b', 'dtype': 'auto'}), gen_kwargs: ({}), limit: 250.0, \
num_fewshot: 5, batch_size: 8
|   Tasks   |Version|   Filter   |n-shot|    Metric     |   |Value |   |Stderr|
|-----------|------:|------------|-----:|---------------|---|-----:|---|-----:|
|sums       |      3|loose-match |     5|exact_match    |↑  |0.8112|±  |0.0108|
|           |       |strict-match|     5|exact_match    |↑  |0.7521|±  |0.0119|
|prose      |      2|none        |     0|word_perplexity|↓  |9.4120|±  |   N/A|
|quiz       |      2|none        |      |acc            |↑  |0.6104|±  |0.0039|
| - other   |      1|none        |     5|acc            |↑  |0.5813|±  |0.0071|
|hard_quiz  |      2|none        |      |acc            |↑  |0.3307|±  |0.0042|
| - other   |      1|none        |     5|acc            |↑  |0.3022|±  |0.0083|

| Groups  |Version|Filter|n-shot|Metric|   |Value |   |Stderr|
|---------|------:|------|------|------|---|-----:|---|-----:|
|quiz     |      2|none  |      |acc   |↑  |0.6104|±  |0.0039|
|hard_quiz|      2|none  |      |acc   |↑  |0.3307|±  |0.0042|
""",
    json.dumps(
        {
            "results": {
                "sums": {
                    "alias": "sums",
                    "sample_len": 250,
                    "exact_match,loose-match": 0.81123,
                    "exact_match_stderr,loose-match": 0.01081,
                    "exact_match,strict-match": 0.75212,
                    "exact_match_stderr,strict-match": 0.01191,
                },
                "prose": {"word_perplexity,none": 9.41201, "word_perplexity_stderr,none": "N/A"},
                "quiz": {"acc,none": 0.61041, "acc_stderr,none": 0.00391},
                "quiz_other": {"alias": " - other", "acc,none": 0.58131, "acc_stderr,none": 0.00711},
                "hard_quiz": {"acc,none": 0.33071, "acc_stderr,none": 0.00421},
                "hard_quiz_other": {"alias": "other", "acc,none": 0.30221, "acc_stderr,none": 0.00831},
            },
            "group_subtasks": {"quiz": ["quiz_other"], "hard_quiz": ["hard_quiz_other"], "sums": []},
            "versions": {},
            "n-shot": {"sums": 5, "prose": 0, "quiz_other": 5, "hard_quiz_other": 5},
            "higher_is_better": {"sums": {"exact_match": True}, "prose": {"word_perplexity": False}},
            "config": {"model": "vllm", "model_args": "pretrained=acme/otter-7b,dtype=auto", "limit": 250.0},
        },
        indent=2,
    ),
)


def trtllm(concurrency=8, speed=5120.2512):
    def section(title):
        return f"{'=' * 59}\n= {title}\n{'=' * 59}\n"

    command = f"+ trtllm-bench -m acme/otter-7b throughput --dataset d.txt --concurrency {concurrency}\n"
    text = (
        command * bool(concurrency)
        + section("PYTORCH BACKEND")
        + "Model:\t\t\tacme/otter-7b\nTensorRT LLM Version:\t1.2.0\nQuantization:\t\tFP8\n\n"
        + section("REQUEST DETAILS ")
        + "Number of requests:             300\nNumber of concurrent requests:  7.9312\n"
        + "Average Input Length (tokens):  128.0000\nAverage Output Length (tokens): 256.0000\n"
        + section("WORLD + RUNTIME INFORMATION ")
        + "TP Size:                2\nPP Size:                1\nEP Size:                None\n\n"
        + section("PERFORMANCE OVERVIEW ")
        + f"Total Output Throughput (tokens/sec):             {speed:.4f}\n"
        + "Per User Output Throughput [w/ ctx] (tps/user):   61.2045\n"
        + "Average time-to-first-token [TTFT] (ms):          40.1250\n"
        + "\n-- Per-Request Time-to-First-Token [TTFT] Breakdown (ms) \n\n"
        + "[TTFT] MINIMUM: 21.0031\n[TTFT] P50    : 38.5107\n[TTFT] P99    : 92.7514\n"
        + "\n-- Per-Request Generation Throughput [GTPS] Breakdown (tps/user)\n\n[GTPS] P50    : 63.0021\n"
        + "\n-- Request Latency Breakdown (ms) -----------------------\n\n[Latency] P99    : 4410.3312\n"
    )
    record = {
        "engine": {"model": "acme/otter-7b", "backend": "Pytorch", "version": "1.2.0", "quantization": "FP8"},
        "world_info": {"tp_size": 2, "pp_size": 1, "ep_size": None},
        "request_info": {"num_requests": 300, "avg_input_length": 128.0, "avg_output_length": 256.0},
        "performance": {
            "system_output_throughput_tok_s": speed,
            "output_throughput_per_user_tok_s": 61.20451,
            "request_latency_percentiles_ms": {"p99": 4410.33121},
        },
        "streaming_metrics": {
            "avg_ttft_ms": 40.12501,
            "ttft_percentiles": {"p50": 38.51071, "p99": 92.75141, "minimum": 21.0031},
        },
    }
    return text, json.dumps(record, indent=4)


def _boxed(first, speed):
    rows = [
        ("Time to First Token (ms)", "18.26", "11.22", "68.82"),
        ("Request Latency (ms)", "1,487.30", "1,267.07", "1,715.99"),
        ("Output Token Throughput", "89.23", "75.93", "102.28"),
        ("Per User", "", "", ""),
        ("(tokens/sec/user)", "", "", ""),
        ("Input Sequence Length", "550.00", "550.00", "550.00"),
        ("(tokens)", "", "", ""),
        ("Output Token Throughput", f"{speed:,.2f}", "N/A", "N/A"),
        ("(tokens/sec)", "", "", ""),
        ("Request Throughp… (per sec)", "5.54", "N/A", "N/A"),
    ]
    line = "{0} {1:>28} {0} {2:>9} {0} {3:>9} {0} {4:>9} {0}\n".format
    body = "".join(line("│", *row) for row in rows)
    return f"┏{'━' * 66}┓\n{line('┃', first, 'avg', 'min', 'p99')}┡{'━' * 66}┩\n{body}└{'─' * 66}┘\n"


def _exported(speed, **rest):
    record = {
        "request_throughput": {"unit": "requests/sec", "avg": 5.541},
        "request_latency": {"unit": "ms", "avg": 1487.301, "p1": 1270.0, "p99": 1715.991, "std": 80.0},
        "time_to_first_token": {"unit": "ms", "avg": 18.261, "p99": 68.821},
        "output_token_throughput": {"unit": "tokens/sec", "avg": speed},
        "output_token_throughput_per_user": {"unit": "tokens/sec/user", "avg": 89.231},
        "input_sequence_length": {"unit": "tokens", "avg": 550.0},
    }
    return json.dumps(record | rest, indent=2)


def genai_perf(concurrency=8, speed=1944.031):
    started = (
        "2026-03-01 10:00 [INFO] genai_perf.subcommand:98 - Running Perf Analyzer : "
        f"'perf_analyzer -m acme/otter-7b --async --concurrency-range {concurrency} -i http'\n"
    )
    config = {
        "model_names": ["acme/otter-7b"],
        "analyze": {"concurrency": {"start": 1, "stop": 1024}},
        "perf_analyzer": {"stimulus": {"concurrency": concurrency}},
        "input": {"output_tokens": {"mean": 0}, "synthetic_tokens": {"mean": 550}},
    }
    text = f"{started * bool(concurrency)}   NVIDIA GenAI-Perf | LLM Metrics\n{_boxed('Statistic', speed)}"
    return text, _exported(speed, input_config=config)


def aiperf(concurrency=8, speed=1944.031, failed=0):
    errors = f"┃ Code ┃ Type ┃ Message ┃ Count ┃\n│  500 │ HTTP │ no      │ {failed:5} │\n" * bool(failed)
    text = (
        f"{errors}   NVIDIA AIPerf | LLM Metrics\n{_boxed('Metric', speed)}\n"
        f"CLI Command: aiperf profile --model 'acme/otter-7b' --isl 550 --concurrency \n"
        f"{concurrency} --streaming\n"
        "Benchmark Duration: 18.05 sec\n"
    )
    config = {
        "models": {"items": [{"name": "acme/otter-7b"}]},
        "datasets": [{"prompts": {"isl": {"mean": 550.0}}}],
        "phases": [{"name": "warmup", "concurrency": 1}, {"name": "profiling", "concurrency": concurrency}],
    }
    return text, _exported(speed, input_config=config, error_summary=[{"count": failed}] * bool(failed))


def guidellm(*strategies, failed=0):
    """Each strategy is slower to answer than the one before."""
    strategies = strategies or ("concurrent@1", "concurrent@8")

    def table(header, cells):
        rows = "".join(f"| {name:<13} | {cells(n)} |\n" for n, name in enumerate(strategies, 1))
        return f"|{'=' * 15}|=====|\n{header}|{'-' * 15}|-----|\n{rows}|{'=' * 15}|=====|\n\n\n"

    text = (
        "✔ OpenAIHTTPBackend backend validated with model acme/otter-7b\n\nℹ Run Summary Info\n"
        + table(
            "| Benchmark     | Timings    || Requests  ||\n| Strategy      | Start | Dur | Comp | Err |\n"
            "|               |       | Sec | Tot  | Tot |\n",
            lambda n: f"10:00:00 | 30.0 | {n}0 | {failed}",
        )
        + table(
            "| Benchmark     | Request Latency || TTFT        ||\n"
            "| Strategy      | Sec             || ms          ||\n"
            "|               | Mean   | p95    | Mdn  | p95  |\n",
            lambda n: f"{n}.0 ± 0.4 | {n}.5* | {n}1.2 | {n}9.7",
        )
        + table(
            "| Benchmark     | Requests             ||| Output Tokens |\n"
            "| Strategy      | Concurrency || Per Sec | Per Sec       |\n"
            "|               | Mdn  | Mean | Mean                    ||\n",
            lambda n: f"1.0 | 1.0 | {n}.3 | {n}40.6",
        )
    )

    def spread(mean=0, median=0, p95=0):
        statistics = {"mean": mean, "median": median, "percentiles": {"p95": p95}}
        return {"successful": statistics, "total": statistics}

    def benchmark(n, strategy):
        kind, _, load = strategy.partition("@")
        stated = {"streams" if kind == "concurrent" else "rate": float(load)} if load else {}
        unmeasured = (
            "inter_token_latency_ms",
            "time_per_output_token_ms",
            "prompt_token_count",
            "output_token_count",
        )
        return {
            "config": {"strategy": {"type_": kind, **stated}, "backend": {"model": "acme/otter-7b"}},
            "metrics": {
                "request_totals": {"successful": 10 * n, "errored": failed},
                "requests_per_second": spread(n + 0.31),
                "output_tokens_per_second": spread(100 * n + 40.61),
                "request_latency": spread(n + 0.04, p95=n + 0.51),
                "time_to_first_token_ms": spread(median=10 * n + 1.21, p95=10 * n + 9.71),
                **dict.fromkeys(unmeasured, spread()),
            },
        }

    return text, json.dumps({"benchmarks": [benchmark(*one) for one in enumerate(strategies, 1)]}, indent=1)


GUIDELLM_0_3 = """\
Benchmarks Info:
Metadata              || Requests Made  ||
    Benchmark| End Time|  Comp|  Inc|  Err
-------------|---------|------|-----|-----
constant@4.00| 10:00:30|   120|    1|    0

Benchmarks Stats:
Metadata     | Request Stats         || Out Tok/sec| Req Latency (ms)||
    Benchmark| Per Second| Concurrency|        mean|  mean|       p99
-------------|-----------|------------|------------|------|----------
constant@4.00|       3.95|        2.51|       505.6|  0.64|      0.69
"""

_ONE_BATCH = (
    "batch size: 16\ninput_len: 1024\noutput_len: {}\nlatency: {} s\ninput throughput: 20000.10 tok/s\n"
    "output throughput: 700.50 tok/s\nlast_ttft: 0.82 s\nlast generation throughput: -1.00 tok/s\n"
).format
SGLANG_SERVER = (
    f"======== Warmup Begin ========\n{_ONE_BATCH(16, '1.20')}======== Warmup End   ========\n\n"
    + _ONE_BATCH(128, "3.74"),
    '{"run_name": "default", "batch_size": 16, "input_len": 1024, "output_len": 128, "latency": 3.7412, '
    '"input_throughput": 20000.1, "output_throughput": 700.5, "overall_throughput": 0, "last_ttft": 0.8191, '
    '"last_gen_throughput": -1}',
)
STARTUP = (
    "INFO 03-01 10:00:00 [core.py:1] Initializing a V1 LLM engine (v0.36.0) with config: "
    "model='acme/otter-7b'\n"
    "STARTUP TIME BENCHMARK RESULTS\n\nCOLD STARTUP:\nAvg startup time: 61.20 seconds\n"
    "Avg compilation time: 20.10 seconds\nStartup time percentiles:\n  90%: 62.04 seconds\n\n"
    "WARM STARTUP:\nAvg startup time: 19.51 seconds\nAvg compilation time: 0.00 seconds\n",
    json.dumps(
        {
            "avg_cold_startup_time": 61.201,
            "cold_startup_times": [60.151, 62.251],
            "cold_startup_percentiles": {"90": 62.041},
            "avg_cold_compilation_time": 20.101,
            "avg_warm_startup_time": 19.511,
        },
        indent=4,
    ),
)

BOTH_FORMS = {
    "lm-eval": LM_EVAL,
    "trtllm-bench": trtllm(),
    "genai-perf": genai_perf(),
    "aiperf": aiperf(),
    "aiperf with errors": aiperf(failed=3),
    "guidellm": guidellm(),
    "guidellm sweep": guidellm("synchronous", "throughput", "constant@1.52", "constant@2.87", failed=2),
    "sglang server": SGLANG_SERVER,
    "vllm startup": STARTUP,
}
OUTPUTS = {f"{tool}, {n}": text for tool, forms in BOTH_FORMS.items() for n, text in enumerate(forms)}
OUTPUTS["guidellm 0.3"] = GUIDELLM_0_3
