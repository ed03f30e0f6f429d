"""Real twins: namespaces, nftables, sshd, nginx and fail2ban."""

import os
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest

from tocsin.core.config import validate
from tocsin.core.errors import TocsinError
from tocsin.core.examples import EXAMPLES
from tocsin.report.twin.pages import adaptation_page, evaluation_page, tone
from tocsin.twin import limits
from tocsin.twin.adapt import adapt
from tocsin.twin.check import check
from tocsin.twin.evaluate import evaluate
from tocsin.twin.jobs import CLOSED_PORT, Job
from tocsin.twin.launch import PACKAGES, run
from tocsin.twin.plan import make_plan
from tocsin.twin.record import keeping
from tocsin.twin.scenario import Scenario
from tocsin.twin.simulate import ACCEPTED, FAILED, INVALID

QUICK = EXAMPLES / "twin" / "quick.yaml"
LIMITED = "hosts: [{name: a, services: [sshd, nginx], public: true, cpu: 0.5, memory: 128 MB}]"
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="cgroups take root")


@pytest.fixture(autouse=True, scope="module")
def _programs(need):
    for program, package in (PACKAGES | {"fail2ban-server": "fail2ban"}).items():
        need(program, package)


@pytest.fixture(scope="module")
def evaluation():
    return evaluate(QUICK, seed=1)


def test_links_are_as_the_scenario_says():
    slow = {"bandwidth": "10 Mbit/s", "loss": 0.02, "burst": {"loss": 0.2}}
    trace = check(validate({"links": {"internal": {"bandwidth": "50 Mbit/s"}, "external": slow}}, Scenario))
    inside, outside = trace.links["internal"], trace.links["external"]
    assert (trace.hosts, inside.loss) == (22, 0)
    assert (outside.loss, outside.burst_loss) == pytest.approx((0.02, 0.2), rel=0.25)
    # A busy machine can fall short of a limit, but never pass it.
    assert 25e6 < inside.bandwidth < 55e6
    assert 5e6 < outside.bandwidth < 11e6


def test_one_links_flood_is_not_counted_as_the_nexts_arrivals():
    links = {name: {"bandwidth": "10 Mbit/s"} for name in ("internal", "external")}
    assert [link.loss for link in check(validate({"links": links}, Scenario)).links.values()] == [0, 0]


def test_a_recording_is_read_by_learn(evaluation, cli, tmp_path):
    recording = evaluation.recording
    assert {ACCEPTED, FAILED, INVALID, CLOSED_PORT, "GET 2xx", "GET 4xx"} <= set(
        recording.events["signature"]
    )
    assert recording.events.filter(signature=CLOSED_PORT)["count"].sum() == pytest.approx(998, abs=40)
    assert recording.events.filter(pl.col("host") == "inner", signature=ACCEPTED).height == 3
    *logs, incidents = recording.save(tmp_path)
    learned = cli(
        "learn", *logs, "--incidents", incidents, "--per", "source", "-o", tmp_path / "p.json", "--json"
    )
    assert learned.json["calibration"]["intrusions"] == 3


def test_real_blocks_stop_what_an_open_network_lets_in(evaluation):
    ours, default, none = (evaluation.rules[name] for name in ("tocsin", "fail2ban", "none"))
    assert (none.stopped, none.reached_inner_host, none.guesses_allowed) == (
        0,
        3,
        none.predicted.guesses_allowed,
    )
    assert [rule.levels["patient"].stopped for rule in (ours, default)] == [1, 0]
    assert ours.without_reaction.guesses_allowed == ours.predicted.guesses_allowed < default.guesses_allowed
    assert evaluation.episodes["fail2ban"].trace.blocks
    assert evaluation.rules["first-alert"].reaction > 0


def test_the_reports_draw(evaluation, page, tmp_path):
    result = adapt(QUICK)
    assert result.swaps
    assert result.policies["adaptive"].caught > 0
    for report, charts in ((evaluation_page(evaluation), 1), (adaptation_page(result), 2)):
        page.goto(report.write(tmp_path / "report.html").as_uri())
        page.wait_for_selector("body[data-drawn]")
        assert page.locator(".js-plotly-plot").count() == charts


def test_intruders_address_only_the_twins_hosts():
    plan = make_plan(Scenario(), "episode", 0)
    astray = replace(plan, visits=[], intruders=[replace(plan.intruders[0], ssh="192.0.2.200")])
    with pytest.raises(TocsinError, match="not the twin's own"):
        run([Job(Scenario(), astray)])


def test_the_inside_refuses_to_run_outside():
    command = [sys.executable, "-m", "tocsin.twin.inside"]
    assert "refusing" in subprocess.run(command, input="", capture_output=True, text=True).stderr


def test_a_missing_program_is_named_with_its_package(cli, monkeypatch):
    which = shutil.which
    monkeypatch.setattr(
        shutil, "which", lambda name, **more: None if name == "nginx" else which(name, **more)
    )
    assert "install the package nginx-light" in cli("twin", "check").err


def test_a_limit_that_cannot_be_set_is_an_error(cli, monkeypatch, tmp_path):
    (tmp_path / "limited.yaml").write_text(LIMITED)
    monkeypatch.setattr(limits, "ROOT", tmp_path / "no-cgroups")
    assert "cannot limit the host 'a'" in cli("twin", "check", tmp_path / "limited.yaml").err


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("record", "auth.log"),
        ("evaluate", "none/auth.log"),
        ("evaluate", "policy.json"),
        ("adapt", "episode/incidents.csv"),
    ],
)
def test_out_does_not_replace_the_users_files(cli, tmp_path, command, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("real")
    assert cli("twin", command, "-o", tmp_path).code == 2
    assert (tmp_path / name).read_text() == "real"


def test_a_recording_replaces_its_own_files_until_they_are_edited(cli, tmp_path):
    for _ in range(2):
        with keeping(tmp_path):
            for name in ("gateway.jsonl", "incidents.csv"):
                (tmp_path / name).write_text("recorded")
    (tmp_path / "incidents.csv").write_text("edited")
    assert cli("twin", "record", "-o", tmp_path).code == 2


def test_the_verdict_is_not_green_when_fail2ban_does_better_on_a_count(evaluation):
    def coloured(**counts):
        rival = replace(evaluation.rules["fail2ban"], stopped=2, guesses_allowed=50, clients_blocked=1)
        ours = replace(rival, **{"guesses_allowed": 10, **counts})
        return tone(replace(evaluation, rules={"tocsin": ours, "fail2ban": rival}))

    assert coloured() == "good"
    assert coloured(clients_blocked=9) == coloured(stopped=1) == "warning"
    assert coloured(stopped=0) == "bad"


def descendants(process):
    try:
        children = [
            int(c)
            for task in Path(f"/proc/{process}/task").iterdir()
            for c in (task / "children").read_text().split()
        ]
    except OSError:
        return []
    return [found for child in children for found in (child, *descendants(child))]


def alive(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


@as_root
@pytest.mark.parametrize("processes", [1, 3, 6])
def test_killing_the_launcher_leaves_nothing(tmp_path, processes):
    (tmp_path / "limited.yaml").write_text(LIMITED)
    mounts = Path("/proc/self/mounts").read_text()
    with subprocess.Popen(
        [sys.executable, "-m", "tocsin", "twin", "record", "limited.yaml"], cwd=tmp_path
    ) as launcher:
        try:
            while len(family := descendants(launcher.pid)) < processes or (
                processes == 6 and not limited(family)
            ):
                assert launcher.poll() is None
                time.sleep(0.005)
        finally:
            launcher.kill()
    deadline = time.monotonic() + 30
    while any(map(alive, family)) or list(limits.ROOT.glob("**/tocsin-*-a")):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    assert Path("/proc/self/mounts").read_text() == mounts


def limited(family):
    """Whether one of these processes runs under the memory limit."""
    for group in limits.ROOT.glob("**/tocsin-*-a"):
        sizes = [
            file.read_text() for name in ("memory.max", "memory.limit_in_bytes") for file in group.glob(name)
        ]
        if sizes == [f"{2**27}\n"] and set(map(int, (group / "cgroup.procs").read_text().split())) & set(
            family
        ):
            return True
    return False
