"""PyTorch's built-in models, its benchmark harness, its profiler and its builds."""
