"""Figures, their targets, and the Markdown that shows them."""

import math
import os
import platform
import statistics
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tools.lab import run_hubtether
from tools.lab.programs import program


class Timings(list[float]):
    """Samples, in seconds."""

    @property
    def median(self) -> float:
        return statistics.median(self)

    def percentile(self, percent: int) -> float:
        """By nearest rank, so always a value that was measured."""
        return sorted(self)[math.ceil(len(self) * percent / 100) - 1]

    def cells(self) -> list[str]:
        """To go under TIMING_HEADINGS. Too few samples have no 95th percentile but their worst."""
        tail = duration(self.percentile(95)) if len(self) >= 20 else ""
        return [f"{len(self):,}", duration(self.median), tail, duration(max(self))]


TIMING_HEADINGS = ["Samples", "Median", "95th percentile", "Worst"]
FIGURE_HEADINGS = ["Measured", "Target", "Met"]


@dataclass(frozen=True)
class Figure:
    value: float
    unit: str = ""
    at_most: float | None = None

    @property
    def measured(self) -> str:
        return f"{number(self.value)} {self.unit}".rstrip()

    @property
    def target(self) -> str:
        return "" if self.at_most is None else f"at most {number(self.at_most)} {self.unit}".rstrip()

    @property
    def missed(self) -> bool:
        return self.at_most is not None and self.value > self.at_most

    def cells(self) -> list[str]:
        """To go under FIGURE_HEADINGS."""
        verdict = "**no**" if self.missed else "yes"
        return [self.measured, self.target, verdict if self.target else ""]


def number(value: float) -> str:
    """Three significant digits, and no exponent."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def duration(seconds: float) -> str:
    return f"{number(seconds)} s" if seconds >= 1 else f"{number(seconds * 1000)} ms"


def progress(message: str) -> None:
    print(f"... {message}", file=sys.stderr, flush=True)


def print_heading(title: str, explanation: str = "") -> None:
    print(*filter(None, (f"## {title}", explanation)), sep="\n\n", end="\n\n", flush=True)


def print_table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(headings, *rows, strict=True)]
    for row in (headings, ["-" * width for width in widths], *rows):
        print("|", " | ".join(map(str.ljust, row, widths)), "|")
    print(flush=True)


def print_figures(figures: dict[str, Figure]) -> None:
    print_table(["Figure", *FIGURE_HEADINGS], [[name, *figure.cells()] for name, figure in figures.items()])


def print_columns(columns: dict[str, dict[str, Figure]]) -> None:
    """A row for each figure that any column has. The columns share its target."""

    def cell(figure: Figure | None) -> str:
        if figure is None:
            return ""
        return f"**{figure.measured}, missed**" if figure.missed else figure.measured

    fullest_first = sorted(columns.values(), key=len, reverse=True)
    targets = {name: figure.target for column in fullest_first for name, figure in column.items()}
    rows = [[name, *(cell(each.get(name)) for each in columns.values()), target] for name, target in targets.items()]
    print_table(["Figure", *columns, "Target"], rows)


def print_machine() -> None:
    fields = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    model = next((value.strip() for name, _, value in fields if name.strip() == "model name"), platform.machine())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    print_heading("Machine", "Two hubs, the worker, the agent and the benchmark share it, and talk over loopback.")
    print_table(
        ["Part", "Is"],
        [
            ["Processor", f"{model}, {len(os.sched_getaffinity(0))} cores"],
            ["Memory", f"{memory:.0f} GiB"],
            ["System", f"{platform.freedesktop_os_release()['PRETTY_NAME']}, Linux {platform.release()}"],
            ["Load average at the start", f"{os.getloadavg()[0]:.2f}"],
            ["Servers", f"{_version('kube-apiserver')}; {_version('etcd')}, without fsync"],
            ["Agent", run_hubtether("--version").stdout.strip()],
        ],
    )


def _version(name: str) -> str:
    return subprocess.run([program(name), "--version"], capture_output=True, text=True).stdout.partition("\n")[0]
