"""`python3 stopwatch.py OUTPUT PROGRAM ARGUMENT...` prints a command's exit status, time, processor time and peak KiB.

Linux counts a parent's memory towards its child's peak, so the parent must be this small and not the benchmark.
"""

import os
import sys
import time


def main(output: str, *command: str) -> None:
    redirect = (os.POSIX_SPAWN_OPEN, 1, output, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(command[0], command, os.environ, file_actions=[redirect]), 0)
    seconds = time.perf_counter() - start
    print(os.waitstatus_to_exitcode(status), seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)


if __name__ == "__main__":
    main(*sys.argv[1:])
