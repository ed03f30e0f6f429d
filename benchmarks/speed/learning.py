"""All of `tocsin learn` on a large EVE file, beside a loop of json.loads; and `tocsin demo`.

python benchmarks/speed/learning.py [GIGABYTES...]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from reading import json_loop, write_eve

from tocsin.cli.output import table


def timed(*arguments, **environment):
    """The wall seconds and peak megabytes of one command, start-up included."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "tocsin", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=os.environ | environment)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.perf_counter() - start, usage.ru_maxrss / 1000


def main(sizes):
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        cold = {"NUMBA_CACHE_DIR": f"{folder}/cache"}
        rows.append(["demo, first run", *timed("demo", "--out", folder, **cold), None, None])
        rows.append(["demo", *timed("demo", "--out", folder), None, None])
        path = Path(folder) / "eve.json"
        for size in sizes:
            write_eve(path, int(size * 1e9))
            start = time.perf_counter()
            json_loop(path)
            loop = time.perf_counter() - start
            seconds, memory = min(timed("learn", path, "-o", f"{folder}/p.json") for _ in range(3))
            rows.append([f"learn, {size:g} GB", seconds, memory, loop, loop / seconds])
    print(table(["command", "wall s", "peak MB", "json.loads loop s", "speed-up"], rows))


if __name__ == "__main__":
    main([float(size) for size in sys.argv[1:]] or [1.0])
