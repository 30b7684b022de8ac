"""Development tools for hubtether. The `dev` script at the repository's root runs them."""

from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent
