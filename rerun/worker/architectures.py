"""The TorchBench models that no library defines, written from their published shapes."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import nn

LAYERS, HEADS, WIDTH = 12, 12, 768


def _split_heads(x: Any) -> Any:
    return x.view(x.size(0), x.size(1), HEADS, WIDTH // HEADS).transpose(1, 2)


def _join_heads(x: Any) -> Any:
    return x.transpose(1, 2).reshape(x.size(0), x.size(2), WIDTH)


class SpelledOutNorm(nn.Module):
    """Layer normalisation from elementary operations, which leaves the compiler something to fuse."""

    def __init__(self) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.ones(WIDTH))
        self.shift = nn.Parameter(torch.zeros(WIDTH))

    def forward(self, x: Any) -> Any:
        return self.gain * (x - x.mean(-1, keepdim=True)) / (x.std(-1, keepdim=True) + 1e-6) + self.shift


class EncoderLayer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.query, self.key, self.value, self.mix = (nn.Linear(WIDTH, WIDTH) for _ in range(4))
        self.attention_norm, self.feed_norm = SpelledOutNorm(), SpelledOutNorm()
        self.drop = nn.Dropout(0.1)
        self.feed = nn.Sequential(
            nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Dropout(0.1), nn.Linear(4 * WIDTH, WIDTH)
        )

    def forward(self, x: Any, padding: Any) -> Any:
        normed = self.attention_norm(x)
        query, key, value = [_split_heads(project(normed)) for project in (self.query, self.key, self.value)]
        scores = query @ key.transpose(-2, -1) / math.sqrt(WIDTH // HEADS)
        weights = self.drop(scores.masked_fill(padding, torch.finfo(scores.dtype).min).softmax(-1))
        x = x + self.drop(self.mix(_join_heads(weights @ value)))
        return self.drop(x + self.drop(self.feed(self.feed_norm(x))))


class Encoder(nn.Module):
    def __init__(self, vocabulary: int, length: int) -> None:
        super().__init__()
        self.words = nn.Embedding(vocabulary, WIDTH, padding_idx=0)
        self.segments = nn.Embedding(3, WIDTH, padding_idx=0)
        angles = torch.arange(length)[:, None] / 10_000 ** (torch.arange(0, WIDTH, 2) / WIDTH)
        self.register_buffer("positions", torch.stack([angles.sin(), angles.cos()], -1).flatten(1))
        self.drop = nn.Dropout(0.1)
        self.layers = nn.ModuleList(EncoderLayer() for _ in range(LAYERS))

    def forward(self, tokens: Any, segments: Any) -> Any:
        padding = (tokens == 0)[:, None, None, :]
        x = self.drop(self.words(tokens) + self.positions + self.segments(segments))
        for layer in self.layers:
            x = layer(x, padding)
        return x


def bert_pytorch(batch_size: int) -> tuple[Any, Any]:
    vocabulary, shape = 20_005, (batch_size, 128)
    return Encoder(vocabulary, shape[1]), (torch.randint(vocabulary, shape), torch.randint(1, 3, shape))


class DecoderLayer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.mix = nn.Linear(WIDTH, WIDTH)
        self.feed = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 4 * WIDTH), nn.GELU("tanh"), nn.Linear(4 * WIDTH, WIDTH)
        )

    def forward(self, x: Any) -> Any:
        query, key, value = [_split_heads(part) for part in self.project(x).split(WIDTH, -1)]
        attended = nn.functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        x = x + self.mix(_join_heads(attended))
        return x + self.feed(x)


class Decoder(nn.Module):
    def __init__(self, vocabulary: int) -> None:
        super().__init__()
        self.words = nn.Embedding(vocabulary, WIDTH)
        self.positions = nn.Embedding(1024, WIDTH)
        self.layers = nn.Sequential(*(DecoderLayer() for _ in range(LAYERS)), nn.LayerNorm(WIDTH))
        for table in (self.words, self.positions):
            nn.init.normal_(table.weight, std=0.02)

    def forward(self, tokens: Any) -> Any:
        x = self.words(tokens) + self.positions(torch.arange(tokens.size(1), device=tokens.device))
        # Logits for the last position only, through the embedding's own weights.
        return nn.functional.linear(self.layers(x)[:, -1:], self.words.weight)


def nanogpt(batch_size: int) -> tuple[Any, Any]:
    vocabulary = 50_304
    return Decoder(vocabulary), torch.randint(vocabulary, (batch_size, 64))


def maml_omniglot(batch_size: int) -> tuple[Any, Any]:
    stages = (
        nn.Sequential(nn.Conv2d(channels, 64, 3), nn.BatchNorm2d(64, momentum=1), nn.ReLU(), nn.MaxPool2d(2))
        for channels in (1, 64, 64)
    )
    return nn.Sequential(*stages, nn.Flatten(), nn.Linear(64, 5)), torch.rand(batch_size, 1, 28, 28)
