"""Small models for A/B runs. logscan.toml beside this file names them."""

import os

import torch
from torch import nn


def stack(batch_size=4096, device="cpu"):
    """Twenty equal layers. LAYERS=21 plants 5% more work."""
    layers = (
        nn.Sequential(nn.Linear(2048, 2048, device=device), nn.Tanh())
        for _ in range(int(os.environ.get("LAYERS", 20)))
    )
    return nn.Sequential(*layers), torch.randn(batch_size, 2048, device=device)


class Towers(nn.Module):
    """Many small independent branches, as in a recommender: the shape that group fusion is for."""

    def __init__(self, count, width):
        super().__init__()
        self.linears = nn.ModuleList(nn.Linear(width, width) for _ in range(count))

    def forward(self, features):
        pairs = zip(self.linears, features.unbind(1), strict=True)
        return torch.cat([torch.tanh(linear(feature)) for linear, feature in pairs], 1)


def towers(batch_size=256):
    return Towers(64, 64), torch.randn(batch_size, 64, 64)
