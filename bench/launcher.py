"""Runs a command, and after its output prints a line of its seconds and peak bytes.

Linux starts a child's peak memory at its parent's size. The benchmark's own process holds DuckDB and
PyIceberg, so it measures through this small one, which exits with the command's status.
"""

import os
import sys
import time

if __name__ == "__main__":
    start = time.perf_counter()
    child = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ)
    _, status, usage = os.wait4(child, 0)
    print(f"\n{time.perf_counter() - start} {usage.ru_maxrss * 1024}")
    sys.exit(os.waitstatus_to_exitcode(status))
