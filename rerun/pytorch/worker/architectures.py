"""The TorchBench models that no library defines, written from their shapes and operations.

An eager step pays for every operation and module call, so none is merged or left out where TorchBench has it.
"""

from __future__ import annotations

import math
import random
from typing import Any

import torch
from torch import nn

LAYERS, HEADS, WIDTH = 12, 12, 768


def _split_heads(x: Any) -> Any:
    return x.view(x.size(0), x.size(1), HEADS, WIDTH // HEADS).transpose(1, 2)


def _join_heads(x: Any) -> Any:
    return x.transpose(1, 2).contiguous().view(x.size(0), x.size(2), WIDTH)


class SpelledOutNorm(nn.Module):
    """Layer normalisation from elementary operations, which leaves the compiler something to fuse."""

    def __init__(self) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.ones(WIDTH))
        self.shift = nn.Parameter(torch.zeros(WIDTH))

    def forward(self, x: Any) -> Any:
        centre, spread = x.mean(-1, keepdim=True), x.std(-1, keepdim=True)
        return self.gain * (x - centre) / (spread + 1e-6) + self.shift


class EncoderLayer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.query, self.key, self.value, self.mix = (nn.Linear(WIDTH, WIDTH) for _ in range(4))
        self.attention_norm, self.feed_norm = SpelledOutNorm(), SpelledOutNorm()
        self.drop = nn.Dropout(0.1)
        self.feed = nn.Sequential(
            nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Dropout(0.1), nn.Linear(4 * WIDTH, WIDTH)
        )

    def forward(self, x: Any, visible: Any) -> Any:
        self.visible = visible  # TorchBench keeps the mask, which makes it an output of the graph
        normed = self.attention_norm(x)
        query, key, value = [_split_heads(project(normed)) for project in (self.query, self.key, self.value)]
        scores = query @ key.transpose(-2, -1) / math.sqrt(WIDTH // HEADS)
        lowest = max(torch.finfo(scores.dtype).min, -1e9)
        weights = self.drop(scores.masked_fill(visible == 0, lowest).softmax(-1))
        x = x + self.drop(self.mix(_join_heads(weights @ value)))
        return self.drop(x + self.drop(self.feed(self.feed_norm(x))))


class Encoder(nn.Module):
    def __init__(self, vocabulary: int, length: int) -> None:
        super().__init__()
        self.words = nn.Embedding(vocabulary, WIDTH, padding_idx=0)
        self.segments = nn.Embedding(3, WIDTH, padding_idx=0)
        angles = torch.arange(length)[:, None] / 10_000 ** (torch.arange(0, WIDTH, 2) / WIDTH)
        self.register_buffer("positions", torch.stack([angles.sin(), angles.cos()], -1).flatten(1)[None])
        self.drop = nn.Dropout(0.1)
        self.layers = nn.ModuleList(EncoderLayer() for _ in range(LAYERS))

    def forward(self, tokens: Any, segments: Any) -> Any:
        visible = (tokens > 0).unsqueeze(1).repeat(1, tokens.size(1), 1).unsqueeze(1)
        x = self.drop(self.words(tokens) + self.positions[:, : tokens.size(1)] + self.segments(segments))
        for layer in self.layers:
            x = layer(x, visible)
        return x


class PretrainingHeads(nn.Module):
    """Predicts whether the second sentence follows the first, and the word at each position."""

    def __init__(self, encoder: Any, vocabulary: int) -> None:
        super().__init__()
        self.encoder = encoder
        self.follows, self.words = nn.Linear(WIDTH, 2), nn.Linear(WIDTH, vocabulary)

    def forward(self, tokens: Any, segments: Any) -> Any:
        x = self.encoder(tokens, segments)
        return self.follows(x[:, 0]).log_softmax(-1), self.words(x).log_softmax(-1)


def bert_pytorch(batch_size: int, heads: bool) -> tuple[Any, Any]:
    vocabulary, length, rng = 20_005, 128, random.Random(0)
    # Two sentences of 1 to 3 words, with their markers. All the rest is padding.
    rows = [[1] * rng.randint(3, 5) + [2] * rng.randint(2, 4) for _ in range(batch_size)]
    segments = torch.tensor([row + [0] * (length - len(row)) for row in rows])
    tokens = torch.randint(1, vocabulary, segments.shape) * (segments > 0)
    encoder = Encoder(vocabulary, 512)
    return PretrainingHeads(encoder, vocabulary) if heads else encoder, (tokens, segments)


class CausalAttention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.project, self.mix = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.drop = nn.Dropout(0)

    def forward(self, x: Any) -> Any:
        query, key, value = self.project(x).split(WIDTH, 2)
        key, query, value = _split_heads(key), _split_heads(query), _split_heads(value)
        attended = nn.functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        return self.drop(self.mix(_join_heads(attended)))


class SpelledOutFeedForward(nn.Module):
    """GELU's tanh form takes eight eager kernels this way, and one when compiled."""

    def __init__(self) -> None:
        super().__init__()
        self.widen, self.narrow = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)
        self.drop = nn.Dropout(0)

    def forward(self, x: Any) -> Any:
        x = self.widen(x)
        x = 0.5 * x * (1.0 + (math.sqrt(2 / math.pi) * (x + 0.044715 * x.pow(3.0))).tanh())
        return self.drop(self.narrow(x))


class DecoderLayer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.attention_norm, self.attention = nn.LayerNorm(WIDTH), CausalAttention()
        self.feed_norm, self.feed = nn.LayerNorm(WIDTH), SpelledOutFeedForward()

    def forward(self, x: Any) -> Any:
        x = x + self.attention(self.attention_norm(x))
        return x + self.feed(self.feed_norm(x))


class Decoder(nn.Module):
    def __init__(self, vocabulary: int) -> None:
        super().__init__()
        self.words, self.positions = nn.Embedding(vocabulary, WIDTH), nn.Embedding(1024, WIDTH)
        self.drop = nn.Dropout(0)
        self.layers = nn.ModuleList(DecoderLayer() for _ in range(LAYERS))
        self.norm, self.logits = nn.LayerNorm(WIDTH), nn.Linear(WIDTH, vocabulary, bias=False)
        self.words.weight = self.logits.weight
        for table in (self.words, self.positions):
            nn.init.normal_(table.weight, std=0.02)

    def forward(self, tokens: Any) -> Any:
        positions = torch.arange(0, tokens.size(1), device=tokens.device).unsqueeze(0)
        x = self.drop(self.words(tokens) + self.positions(positions))
        for layer in self.layers:
            x = layer(x)
        # The last position only. Indexing by a list gathers, where a slice would be a view.
        return self.logits(self.norm(x)[:, [-1], :])


def nanogpt(batch_size: int) -> tuple[Any, Any]:
    vocabulary = 50_304
    return Decoder(vocabulary), torch.randint(vocabulary, (batch_size, 64))


def maml_omniglot(batch_size: int) -> tuple[Any, Any]:
    stages = (
        nn.Sequential(
            nn.Conv2d(channels, 64, 3), nn.BatchNorm2d(64, momentum=1), nn.ReLU(True), nn.MaxPool2d(2)
        )
        for channels in (1, 64, 64)
    )
    return nn.Sequential(*stages, nn.Flatten(), nn.Linear(64, 5)), torch.rand(batch_size, 1, 28, 28)
