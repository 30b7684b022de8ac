"""Which tests are worth the sanitizers' time, when there is none to run them all that way."""

import zlib

# Where connections, coroutines and the process itself end at awkward moments, and where input is malformed.
_ALWAYS = ("faults", "network", "links", "far_hubs", "stalls", "lease", "process", "parse_limits")
TURNS = 10


def is_sanitized(test: str, turn: int) -> bool:
    """Each of the other tests has one turn in TURNS, which no added or deleted test changes."""
    module = test.partition(".")[0]
    return module.endswith(_ALWAYS) or zlib.crc32(test.encode()) % TURNS == turn % TURNS
