"""How the demo speaks."""

import shlex
import subprocess
import sys


def heading(text: str) -> None:
    print(f"\n\033[1m{text}\033[0m" if sys.stdout.isatty() else f"\n{text}", flush=True)


def say(text: str) -> None:
    print(f"   {text}", flush=True)


def quote(output: str) -> None:
    for line in filter(None, output.splitlines()):
        say(f"  {line}")


def output_of(result: subprocess.CompletedProcess[str]) -> str:
    """Raises unless the command succeeded."""
    if result.returncode != 0:
        raise AssertionError(f"{shlex.join(map(str, result.args))} failed:\n{result.stdout}{result.stderr}")
    return result.stdout
