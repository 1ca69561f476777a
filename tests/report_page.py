"""The report in headless Chromium, and synthetic histories to put in it."""

import csv
import os
import random
import shutil
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

START = datetime(2025, 3, 1, tzinfo=UTC)


@contextmanager
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("there is no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-background-networking"])


@contextmanager
def opened(browser, path, *, width=1280, **options):
    """The page, which must end with no console error, no dialog, and no request but for itself."""
    page = browser.new_page(viewport={"width": width, "height": 800}, offline=True, **options)
    url, trouble = Path(path).resolve().as_uri(), []
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(str(error)))
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.url.split("#")[0] == url or trouble.append(request.url))
    try:
        page.goto(url)
        page.locator("footer").wait_for()
        yield page
    finally:
        page.close()
        assert trouble == []


def settled(page):
    """What the page shows, once that is what its address names."""
    return page.evaluate(
        """async () => {
            const named = () => String(new URLSearchParams(location.hash.slice(1)));
            const screen = document.getElementById("screen");
            while (screen.ariaBusy !== "false" || String(view) !== named()) {
                await new Promise((done) => setTimeout(done, 10));
            }
            const inputs = [...document.querySelectorAll(".scope input")].map((input) => input.value);
            const drawn = [...screen.querySelectorAll("path, canvas")].map(
                (one) => one.getAttribute("d") ?? one.toDataURL(),
            );
            return [location.hash, screen.textContent, inputs, drawn];
        }"""
    )


def visit(page, address):
    page.evaluate("hash => go(hash)", address)


def drawn(page):
    """What uPlot was given for each chart: every layer's colour, its kind, and how many points it has."""
    return page.evaluate(
        """() => drawn.map((u) => u.series.slice(1).map((layer, n) => ({
            colour: layer.stroke(), line: layer.width > 0, dots: layer.points.size > 0,
            n: u.data[n + 1][0].length,
        })))"""
    )


def dots(page):
    return sum(layer["n"] for layer in drawn(page)[0] if layer["dots"])


def axis_labels(page):
    return page.evaluate("drawn[0].axes[0]._values.filter(Boolean)")


def tick_filter(page, name, value):
    group = page.get_by_label(f"Filter by {name}")
    if not group.is_visible():
        page.locator("#filters summary").get_by_text(name, exact=True).click()
    group.get_by_label(value, exact=True).check()


def open_series(page, words):
    page.get_by_label("Search series").fill(words)
    page.keyboard.press("Enter")
    page.locator("#points:focus").wait_for()


def drag(page, chart, start, end):
    """Between two shares of the chart's width."""
    chart.scroll_into_view_if_needed()
    box = chart.bounding_box()
    page.mouse.move(box["x"] + start * box["width"], box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + end * box["width"], box["y"] + 50)
    page.mouse.up()
    page.mouse.move(0, 0)


def names(locator):
    """The model of each series that is listed."""
    return [text.split()[0] for text in locator.locator("a.item:not(.event)").all_inner_texts()]


def part(page, title):
    return page.locator("section:visible", has=page.get_by_role("heading", name=title, level=2))


def noisy(level, n=40, noise=0.004, seed=0):
    pick = random.Random(seed)
    return [round(level * pick.gauss(1, noise), 4) for _ in range(n)]


def runs(model, results, *, metric="speedup", first=0, hours=6, **columns):
    """A row for each result, in jobs that count up from 1000 + `first`."""
    return [
        {
            "model": model,
            "metric": metric,
            "status" if isinstance(result, str) else "value": result,
            "time": (START + timedelta(hours=hours * n)).isoformat(),
            "job_id": 1000 + n,
            "commit": f"{n:03}abcdef0",
            "runner": f"runner-{n % 3}",
            **columns,
        }
        for n, result in enumerate(results, first)
    ]


def write_table(path, rows):
    with open(path, "w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list({name: None for row in rows for name in row}))
        writer.writeheader()
        writer.writerows(rows)
    return path
