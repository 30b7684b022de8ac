"""The base class and the runner of tests/e2e. Run them with `python3 -m tools.e2e [WORD...]`."""

from .case import EndToEndTest, exclusive

__all__ = ["EndToEndTest", "exclusive"]
