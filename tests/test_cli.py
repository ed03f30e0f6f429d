"""What holds for every command."""

import pkgutil
import re
import signal
import subprocess
import sys
import time

import pytest
import typer

from tocsin.cli import commands
from tocsin.cli.main import build_app


def leaves(command, path=()):
    for name, child in getattr(command, "commands", {}).items():
        yield from leaves(child, (*path, name))
    if not hasattr(command, "commands"):
        yield " ".join(path), command


COMMANDS = dict(leaves(typer.main.get_command(build_app())))


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_an_example_whose_flags_exist(name):
    example = COMMANDS[name].help.partition("Example")[2]
    assert f"tocsin {name}" in example
    flags = {flag for parameter in COMMANDS[name].params for flag in parameter.opts}
    assert {word for word in example.split() if word.startswith("--")} <= flags
    assert ("-o" in flags) == ("--out" in flags)
    assert "--output" not in flags


def test_help_has_every_command_once_in_a_section_with_its_whole_sentence(cli):
    text = cli("--help").out
    listed = re.findall(r"^  ([a-z]\w+)  ", text, re.MULTILINE)
    assert sorted(listed) == sorted(module.name for module in pkgutil.iter_modules(commands.__path__))
    assert re.search(r"Protect a server:\n  setup", text)
    assert "..." not in text.partition("Start here:")[2]


def test_help_imports_nothing_heavy():
    code = "import sys; from tocsin.cli.main import build_app; build_app(); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"numpy", "polars", "pydantic", "numba", "torch"}


def test_ctrl_c_in_the_middle_of_a_write_leaves_no_file_and_no_traceback(tmp_path):
    with subprocess.Popen(
        [sys.executable, "-m", "tocsin", "demo", "-o", tmp_path], stderr=subprocess.PIPE
    ) as demo:
        while not (begun := list(tmp_path.glob(".*.eve.json.*.tmp"))):
            assert demo.poll() is None
            time.sleep(0.001)
        demo.send_signal(signal.SIGINT)
        assert b"Traceback" not in demo.stderr.read()
    assert demo.returncode != 0
    assert not begun[0].exists()
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize(
    "command",
    [
        ("backtest", "builtin", "auth.log", "--report", "out", "--alarms", "out"),
        ("triage", "aggregate", "answers.csv", "-o", "out", "--skills", "out"),
    ],
)
def test_one_output_may_not_replace_another(cli, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    run = cli(*command)
    assert run.code == 2
    assert "two outputs have the same name" in run.err
