"""What a running process costs, by the kernel's own accounts."""

import os
import time
from contextlib import suppress
from pathlib import Path

_ESTABLISHED = "01"


def resident_mib(pid: int) -> float:
    return _status_mib(pid, "VmRSS")


def peak_mib(pid: int) -> float:
    return _status_mib(pid, "VmHWM")


def cpu_seconds(pid: int) -> float:
    """By the clock that clock_getcpuclockid(3) returns. /proc counts in 10 ms, too coarse for an idle process."""
    return time.clock_gettime(~pid << 3 | 2)


def bytes_moved(pid: int) -> int:
    """By read(2), write(2) and the like, on sockets as on files. It misses send(2) and recv(2), which Go avoids."""
    fields = dict(line.split(":") for line in Path(f"/proc/{pid}/io").read_text().splitlines())
    return int(fields["rchar"]) + int(fields["wchar"])


def descriptors(pid: int) -> list[str]:
    """What each open descriptor refers to."""
    targets = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            targets.append(os.readlink(link))
    return targets


def connections(pid: int, port: int) -> int:
    """The number of established IPv4 connections from the process to that port."""
    own = set(descriptors(pid))
    rows = (line.split() for line in Path(f"/proc/{pid}/net/tcp").read_text().splitlines()[1:])
    sockets = {  # A set, as the kernel repeats rows if the table changes while it is read.
        f"socket:[{rest[5]}]"
        for _slot, _local, remote, state, *rest in rows
        if remote.endswith(f":{port:04X}") and state == _ESTABLISHED
    }
    return len(sockets & own)


def _status_mib(pid: int, field: str) -> float:
    fields = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(fields[field].split()[0]) / 1024
