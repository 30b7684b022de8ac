"""What a command costs, from its start to its exit."""

import shlex
import statistics
import subprocess
import sys
from pathlib import Path

from . import stopwatch
from .report import Timings, duration, number

COMMAND_HEADINGS = ["Rounds", "Median", "Worst", "Its processor time", "Peak memory"]


class Command:
    def __init__(self, folder: Path, *words: str | Path) -> None:
        self._folder = folder
        self._words = list(map(str, words))
        self._cpu_seconds: list[float] = []
        self.timings = Timings()
        self.peak_mib = 0.0

    def run(self, *more: str, timed: bool) -> str:
        """With `more` words after its own. Returns the output, which went to a file. Raises unless it exits with 0."""
        words = [*self._words, *more]
        output = self._folder / "output"
        result = subprocess.run(
            [sys.executable, "-I", "-S", stopwatch.__file__, output, *words],
            env={"HOME": str(self._folder)},  # For kubectl's cache. No proxy or kubeconfig is inherited.
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=True,
        )
        status, seconds, cpu_seconds, peak_kib = map(float, result.stdout.split())
        if status != 0:
            raise AssertionError(f"{shlex.join(words)} failed:\n{result.stderr}{output.read_text()[:8000]}")
        if timed:
            self.timings.append(seconds)
            self._cpu_seconds.append(cpu_seconds)
            self.peak_mib = max(self.peak_mib, peak_kib / 1024)
        return output.read_text()

    def cells(self) -> list[str]:
        """To go under COMMAND_HEADINGS."""
        times = self.timings.median, max(self.timings), statistics.median(self._cpu_seconds)
        return [str(len(self.timings)), *map(duration, times), f"{number(self.peak_mib)} MiB"]
