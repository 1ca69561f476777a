"""One series' chart as a still picture, for a pull request. It runs no script and loads nothing."""

import math
import textwrap
from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from ..analysis.fitting import SUSPICIOUS_DEVIATIONS, Fit
from ..analysis.stats import SeriesStats
from .escaping import printable
from .stats import explain_verdict
from .wording import count, percent

_WIDTH, _HEIGHT = 800, 390
_LEFT, _RIGHT, _TOP, _BOTTOM = 84, 776, 84, 320
_INK, _DIM, _RULE, _BAND = "#1c2128", "#5c6670", "#dde1e6", "#e9edf2"
_POINT, _BAD, _WARN = "#2470c2", "#c0262d", "#8a5a00"
_COLOURS = {"regression": _BAD, "improvement": "#19733a", "change": _WARN}
_LABELLED_RUNS = 5
_LETTER_WIDTH = 7


def plot(stats: SeriesStats) -> bytes:
    """The runs in order, with the noise band, changes, threshold and suspicious runs."""
    chart = _Chart(stats)
    if stats.detail.fit:
        chart.draw_band(stats.detail.fit)
    chart.draw_axes()
    chart.draw_changes()
    chart.draw_runs()
    if stats.threshold is not None:
        chart.draw_threshold(stats.threshold)
    chart.draw_captions()
    return tostring(chart.root, encoding="unicode").encode() + b"\n"


class _Chart:
    def __init__(self, stats: SeriesStats) -> None:
        self.stats = stats
        size = {"width": str(_WIDTH), "height": str(_HEIGHT), "viewBox": f"0 0 {_WIDTH} {_HEIGHT}"}
        font = {"font-family": "Helvetica, Arial, sans-serif", "font-size": "12"}
        self.root = Element("svg", {"xmlns": "http://www.w3.org/2000/svg", "role": "img", **size, **font})
        self.add("title", f"{stats.model} {stats.metric}")
        # Its own background keeps it legible on a dark page.
        self.add("rect", width=_WIDTH, height=_HEIGHT, rx=6, fill="#fff")
        self.low, self.high = _range(stats)

    def add(self, tag: str, text: str | None = None, **attributes: object) -> None:
        named = {
            name.replace("_", "-"): f"{value:.1f}" if isinstance(value, float) else str(value)
            for name, value in attributes.items()
        }
        # XML has no way to write these two characters.
        safe = text and printable(text).translate({0xFFFE: 0xFFFD, 0xFFFF: 0xFFFD})
        SubElement(self.root, tag, named).text = safe

    def x(self, run: float) -> float:
        return _LEFT + (run + 0.5) / self.stats.n * (_RIGHT - _LEFT)

    def y(self, value: float) -> float:
        return _BOTTOM - (value - self.low) / (self.high - self.low) * (_BOTTOM - _TOP)

    def through(self, values: Iterable[float]) -> list[str]:
        """Each value across its own run's width, so that a step is upright."""
        return [
            f"{self.x(at + side):.1f},{self.y(v):.1f}" for at, v in enumerate(values) for side in (-0.5, 0.5)
        ]

    def draw_band(self, fit: Fit) -> None:
        upper, lower = map(self.through, _band(fit))
        self.add("polygon", points=" ".join([*upper, *reversed(lower)]), fill=_BAND)
        self.add("polyline", points=" ".join(self.through(fit.level)), fill="none", stroke=_DIM)

    def draw_axes(self) -> None:
        ticks = _ticks(self.low, self.high) if self.stats.detail.fit else [(0.0, "fails"), (1.0, "passes")]
        for value, label in ticks:
            self.add("path", d=f"M{_LEFT} {self.y(value):.1f}H{_RIGHT}", stroke=_RULE)
            self.add("text", label, x=_LEFT - 8, y=self.y(value) + 4, fill=_DIM, text_anchor="end")
        self.add("path", d=f"M{_LEFT} {_BOTTOM}H{_RIGHT}", stroke=_DIM)
        for at in sorted({round(at) for at in np.linspace(0, self.stats.n - 1, _LABELLED_RUNS)}):
            time, x = self.stats.detail.points["time"][at], self.x(at)
            self.add("path", d=f"M{x:.1f} {_BOTTOM}v5", stroke=_DIM)
            for line, label in enumerate([f"run {at + 1:,}", *([f"{time:%Y-%m-%d}"] if time else [])]):
                place = {"x": min(x, _WIDTH - 40), "y": _BOTTOM + 18 + 14 * line}
                self.add("text", label, **place, fill=_DIM, text_anchor="middle")

    def draw_changes(self) -> None:
        labelled_to = 0.0
        for change in self.stats.changes:
            x, colour = self.x(change.index - 0.5), _DIM if change.accepted else _COLOURS[change.kind]
            self.add("path", d=f"M{x:.1f} {_TOP - 4}V{_BOTTOM}", stroke=colour)
            label = percent(change.change_pct, signed=True) + " drift" * (change.shape == "drift")
            half = len(label) * _LETTER_WIDTH / 2
            if x - half > labelled_to:
                self.add("text", label, x=x, y=_TOP - 8, fill=colour, text_anchor="middle")
                labelled_to = x + half

    def draw_runs(self) -> None:
        values = self.stats.detail.values
        dots = "".join(f"M{self.x(at):.1f} {self.y(value):.1f}h0" for at, value in enumerate(values))
        self.add(
            "path", d=dots, stroke=_POINT, stroke_width=5 if len(values) < 250 else 3, stroke_linecap="round"
        )
        for at in (point.index for point in self.stats.suspicious):
            self.add("circle", cx=self.x(at), cy=self.y(values[at]), r=5, fill="none", stroke=_BAD)

    def draw_threshold(self, threshold: float) -> None:
        y = self.y(threshold)
        self.add("path", d=f"M{_LEFT} {y:.1f}H{_RIGHT}", stroke=_WARN, stroke_dasharray="6 4")
        label = f"{self.stats.threshold_side} {threshold:.12g}"
        below = self.stats.threshold_side == "floor"
        self.add("text", label, x=_RIGHT, y=y + (14 if below else -5), fill=_WARN, text_anchor="end")

    def draw_captions(self) -> None:
        stats, fit = self.stats, self.stats.detail.fit
        about = [stats.unit, stats.direction and f"{stats.direction} is better"] if fit else []
        aside = f" ({', '.join(filter(None, about))})" if any(about) else ""
        name = stats.model if len(stats.model) <= 56 else "…" + stats.model[-55:]
        self.add("text", f"{name} {stats.metric}{aside}", x=16, y=26, fill=_INK, font_size=15)
        verdict = f"{count(stats.n, 'run')}, {stats.verdict}: {explain_verdict(stats)}"
        self.add("text", verdict, x=16, y=44, fill=_INK)
        self.add(
            "text", textwrap.shorten(stats.series.describe(), 130, placeholder=" …"), x=16, y=60, fill=_DIM
        )
        legend = [
            fit
            and fit.noise.any()
            and f"Shaded: within {SUSPICIOUS_DEVIATIONS} robust deviations of the level.",
            stats.suspicious and f"Ringed: {'suspicious' if fit else 'failed'} runs.",
            stats.changes and "Upright lines: lasting changes.",
        ]
        self.add("text", " ".join(str(part) for part in legend if part), x=16, y=_HEIGHT - 14, fill=_DIM)


def _band(fit: Fit) -> list[np.ndarray]:
    return [fit.level + side * SUSPICIOUS_DEVIATIONS * fit.noise for side in (1, -1)]


def _range(stats: SeriesStats) -> tuple[float, float]:
    if stats.detail.fit is None:
        return -0.5, 1.5
    gate = [] if stats.threshold is None else [stats.threshold]
    shown = np.concatenate([stats.detail.values, *_band(stats.detail.fit), gate])
    low, high = float(shown.min()), float(shown.max())
    margin = 0.1 * (max(high - low, abs(high) / 1000) or 10)
    return low - margin, high + margin


def _ticks(low: float, high: float) -> Sequence[tuple[float, str]]:
    rough = (high - low) / 7
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    decimals = max(-math.floor(math.log10(step) + 1e-9), 0)
    form = f",.{decimals}f" if decimals <= 6 and max(-low, high) < 1e8 else ".6g"
    return [
        (n * step, format(n * step, form)) for n in range(math.ceil(low / step), math.floor(high / step) + 1)
    ]
