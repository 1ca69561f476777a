"""Which of llama-bench's settings are params.

Its JSON holds every setting, and its Markdown only those that were changed or swept. So that both give
the same series, a setting at its default is left out of either.
"""

from collections.abc import Mapping, Sequence

Test = Mapping[str, str]  # its settings, by their names in the JSON

NAMES_IN_MARKDOWN = {
    "model": "model_type",
    "backend": "backends",
    "ngl": "n_gpu_layers",
    "threads": "n_threads",
    "sm": "split_mode",
    "nkvo": "no_kv_offload",
    "fa": "flash_attn",
    "mmap": "use_mmap",
    "dio": "use_direct_io",
    "lm": "load_mode",
    "embd": "embeddings",
    "nopo": "no_op_offload",
    "noh": "no_host",
    "dev": "devices",
    "ts": "tensor_split",
    "ot": "tensor_buft_overrides",
    "fitt": "fit_target",
    "fitc": "fit_min_ctx",
}
_SHORT_NAMES = {name: short for short, name in NAMES_IN_MARKDOWN.items()}
# Where there are several, versions differ, and the newest comes first.
_DEFAULTS = {
    "n_gpu_layers": ("-1", "99"),
    "flash_attn": ("-1", "auto", "0"),
    "n_batch": ("2048",),
    "n_ubatch": ("512",),
    "type_k": ("f16",),
    "type_v": ("f16",),
    "cpu_mask": ("0x0",),
    "poll": ("50",),
    "split_mode": ("layer",),
    "devices": ("auto",),
    "tensor_split": ("0.00",),
    "tensor_buft_overrides": ("none",),
    **dict.fromkeys(("use_mmap", "repack"), ("1",)),
    "load_mode": ("auto", "mmap"),
    "lazy_mode": ("auto",),
    **dict.fromkeys(("cpu_strict", "n_cpu_moe", "main_gpu", "no_kv_offload", "embeddings"), ("0",)),
    **dict.fromkeys(("no_op_offload", "no_host", "fit_target", "depth"), ("0",)),
    "test": (),
}
_ON_CPU = ("CPU", "BLAS", "ZenDNN")


def params_of(tests: Sequence[Test]) -> list[dict[str, object]]:
    """For the tests of one model and backend. A setting whose default is unknown counts where it varies."""
    on_cpu = any(name in tests[0].get("backends", "") for name in _ON_CPU)
    found: list[dict[str, object]] = [{} for _ in tests]
    for name in dict.fromkeys(name for test in tests for name in test):
        values = {test.get(name) for test in tests}
        if on_cpu and name == "n_gpu_layers":
            continue  # the Markdown has the threads in its place
        if name in _DEFAULTS or (on_cpu and name == "n_threads") or len(values) > 1:
            # Where another table lacks the column, an old default in it was chosen.
            defaults = _DEFAULTS.get(name, ())[: 1 if None in values else None]
            default = next((value for value in defaults if value in values), None)
            for test, params in zip(tests, found, strict=True):
                if test.get(name, default) != default:
                    params[_SHORT_NAMES.get(name, name)] = test[name]
    return found
