"""PyTorch's benchmark harnesses and their checkers."""
