"""Run each guide as a reader would: its `sh` and `python` blocks in order, in an empty folder.

Shell blocks share only the folder. Python blocks also share their variables, as in one interpreter.
A `text` block is output that the guide quotes.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

GUIDES = sorted((Path(__file__).parents[1] / "docs" / "guides").glob("*.md"))
BLOCK = re.compile(r"^( *)```(sh|python)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
QUOTED = re.compile(r"^```text\n(.*?)^```$", re.MULTILINE | re.DOTALL)
DRIVER = """
import subprocess, sys, textwrap
names = {"__name__": "__main__"}
for language, code in zip(sys.argv[1::2], map(textwrap.dedent, sys.argv[2::2])):
    print(code, flush=True)
    if language == "sh":
        subprocess.run(["bash", "-e", "-o", "pipefail", "-c", code], check=True)
    else:
        exec(code, names)
"""


def follow(guide, folder):
    blocks = [part for _, language, code in BLOCK.findall(guide) for part in (language, code)]
    return subprocess.run(
        [sys.executable, "-c", DRIVER, "sh", "tocsin examples", *blocks],
        cwd=folder,
        env={**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=600,
    )


@pytest.mark.parametrize("guide", GUIDES, ids=lambda path: path.stem)
def test_guide_runs(guide, tmp_path):
    run = follow(guide.read_text(), tmp_path)
    assert run.returncode == 0, run.stdout[-3000:] + run.stderr[-3000:]
    for quoted in QUOTED.findall(guide.read_text()):
        assert quoted in run.stdout


def test_blocks_run_in_order_until_one_fails(tmp_path):
    blocks = [
        ("python", "x = 6"),
        ("sh", "echo 7 > seven"),
        ("console", "exit 1"),
        ("python", "print(x * int(open('seven').read()))"),
        ("sh", "false\ntouch late"),
    ]
    run = follow("".join(f"```{language}\n{code}\n```\n" for language, code in blocks), tmp_path)
    assert "42" in run.stdout
    assert run.returncode != 0
    assert not (tmp_path / "late").exists()
