"""How the tools run: as a command, and beside a block of code."""

import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import NoReturn


def run_as_command(main: Callable[[], int | None]) -> NoReturn:
    """A missing program and Ctrl-C end it without a traceback."""
    try:
        sys.exit(main())
    except FileNotFoundError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)


@contextmanager
def in_background(work: Callable[[threading.Event], None]) -> Iterator[None]:
    """Runs `work` in a thread. Its event is set when the block ends, and what it raised is raised then."""
    finished = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(work, finished)
        try:
            yield
        finally:
            finished.set()
            running.result()
