import json
import os
import socket
import subprocess
import sys
from pathlib import Path

from tocsin.core.examples import EXAMPLES
from tocsin.core.system import programs
from tocsin.twin.launch import isolated


def test_two_nodes_give_the_local_results_though_a_worker_is_killed(need, tmp_path):
    need("ip", "iproute2"), need("setpriv", "util-linux")
    lines = (EXAMPLES / "watch" / "synthetic-auth.log").read_text().splitlines(keepends=True)
    for k in range(3):
        (tmp_path / f"auth.log.{k}").write_text("".join(lines[200 * k : 200 * k + 200]))
    scenario = [
        sys.executable,
        Path(__file__).with_name("ray_scenario.py"),
        *(f"auth.log.{k}" for k in range(3)),
    ]
    environment = os.environ | {"RAY_USAGE_STATS_ENABLED": "0", "PATH": programs.search_path()}
    run = subprocess.run(isolated(*scenario), cwd=tmp_path, env=environment, capture_output=True, timeout=400)
    assert run.returncode == 0, run.stderr.decode()[-3000:]
    assert run.stdout.startswith(b"{"), run.stdout
    assert json.loads(run.stdout) == {
        "same draws": True,
        "nodes": 2,
        "killed": True,
        "first error": "item 3",
        "same commands": True,
    }


def test_a_dead_address_is_refused_at_once(cli):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        run = cli("solve", "three-stops", "--ray", f"127.0.0.1:{unused.getsockname()[1]}")
    assert run.code == 2
    assert "no Ray cluster answers" in run.err
