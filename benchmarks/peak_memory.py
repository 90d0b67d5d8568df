"""peak_memory.py COMMAND...: runs it, and prints its peak resident KiB and its CPU seconds.

A process inherits the peak of its parent, so a large program cannot measure its own children.
"""

import resource
import subprocess
import sys

if __name__ == "__main__":
    status = subprocess.run(sys.argv[1:], check=False).returncode
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    if status == 0:
        print(usage.ru_maxrss, usage.ru_utime + usage.ru_stime)
    sys.exit(status)
