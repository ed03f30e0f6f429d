import subprocess
import sys
from pathlib import Path


def test_each_fault_once(need):
    need("nft", "nftables"), need("redis-server", "redis-server")
    script = Path(__file__).parents[3] / "benchmarks/live/soak.py"
    run = subprocess.run([sys.executable, script, "8", "1"], capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    assert run.stdout.count("health told of all 1,") == 5
