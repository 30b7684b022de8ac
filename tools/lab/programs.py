"""Finds the programs that the lab runs."""

import os
import shutil
from contextvars import ContextVar
from pathlib import Path

from tools import REPOSITORY

# Of the oldest minor version that the chart allows.
OLDEST_KUBERNETES = "1.25.3"
OLDEST_APISERVER = "kube-apiserver-oldest"

# Overrides $HUBTETHER for one thread, and so for one test.
chosen_hubtether: ContextVar[Path | None] = ContextVar("chosen_hubtether", default=None)


def cache_directory() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hubtether"


def find_program(name: str) -> Path | None:
    """Looks in $KUBEBUILDER_ASSETS, on PATH, then among what `dev` has installed."""
    places = [os.environ.get("KUBEBUILDER_ASSETS"), os.environ.get("PATH"), str(cache_directory() / "kube/bin")]
    found = shutil.which(name, path=os.pathsep.join(filter(None, places)))
    return Path(found).absolute() if found else None


def program(name: str) -> Path:
    if found := find_program(name):
        return found
    raise FileNotFoundError(f"{name} is not in $KUBEBUILDER_ASSETS or on PATH; ./dev test installs it")


def hubtether() -> Path:
    path = Path(chosen_hubtether.get() or os.environ.get("HUBTETHER") or REPOSITORY / "build/hubtether").absolute()
    if not path.is_file():
        raise FileNotFoundError(f"{path} does not exist; run ./dev build or set $HUBTETHER")
    return path
