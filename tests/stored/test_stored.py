"""Files that earlier versions wrote, a folder for each format version. Never write them again: migrate them."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tocsin.core.examples import EXAMPLES
from tocsin.netsim import load_episode
from tocsin.respond import load_policy
from tocsin.respond.live import State
from tocsin.stopping import load_strategies

LOG = EXAMPLES / "watch" / "synthetic-auth.log"


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).parent / "1", tmp_path / "stored")


@pytest.mark.parametrize(("per", "decided"), [("source", 27), ("site", 0)])
def test_a_watcher_goes_on_from_its_policy_and_state(stored, per, decided):
    """The state has seen the first 300 lines of the log."""
    (stored / "watch.yaml").write_text("metrics: null")
    flags = ["--state", f"{per}-watch", "--config", "watch.yaml", "--json"]
    command = [sys.executable, "-m", "tocsin", "watch", f"{per}-policy.json", "-", *flags]
    status = json.loads(subprocess.check_output(command, cwd=stored, input=LOG.read_bytes()))
    assert (status["policy"], status["late_events"]) == (1, 0)
    with State(stored / f"{per}-watch") as state:
        alarms = state.alarms(1000)
    assert len(alarms) == decided + sum(status["decisions"].values())
    assert len({(record.time, record.source, record.action) for record, _ in alarms}) == len(alarms)
    assert [mark for _, mark in alarms if mark] == ["true"] * bool(decided)


def test_policies_of_format_1_keep_all_that_they_learned(stored):
    site, source = (json.loads((stored / f"{per}-policy.json").read_text()) for per in ("site", "source"))
    learned = load_policy(stored / "site-policy.json").scopes["site"].evidence
    for name, old in site["models"]["signatures"]["signatures"].items():
        new = learned["rarity"].signatures[name]
        assert (new.hours, new.after, new.boost) == ([old["hours"]], old["partners"], old["boost"])
        assert (list(learned["flood"].ceilings[name].volume), learned["spread"].hosts[name]) == (
            old["ceiling"],
            old["hosts"],
        )
    old, scopes = source["models"]["sources"], load_policy(stored / "source-policy.json").to_dict()["scopes"]
    logins, unusual = (scopes["source"]["evidence"][kind] for kind in ("logins", "unusual"))
    new = {**logins, **logins["services"]["*"], **unusual, **scopes["addresses"]["evidence"]["crowd"]}
    assert new.pop("trusted") == [{**pair, "web": False} for pair in old.pop("trusted")]
    assert {key: new[key] for key in old} == old


def test_a_triage_project_opens_whole(stored, cli):
    status = cli("triage", "status", stored / "mail.triage", "--json").json
    assert (status["items"], status["gold"], status["analysts"][0]["name"]) == (30, 2, "junior")


def test_episodes_and_strategies_open(stored):
    assert load_episode(stored / "episode.json").hosts == 7
    assert len(load_strategies(stored / "strategies.json")) == 2
