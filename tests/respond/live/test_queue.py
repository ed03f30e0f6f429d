"""The queue of incidents: its order, its views, its search, and what marks do to it."""

import sqlite3
import time

import pytest

from tocsin.respond.live import State
from tocsin.respond.live.state import queue

A, B, C = (f"198.51.{k}.7" for k in (101, 102, 103))


def sources(state, *view, **more):
    return [next(iter(own.incident.addresses)) for own in queue.incidents(state, *view, **more).rows]


def log_in(log, sshd, source):
    with log.open("a") as file:
        file.write(sshd(time.time() + 1, source, "root").replace("Failed", "Accepted"))


@pytest.fixture
def state(start, guess, settle, log, sshd, tmp_path):
    with start() as watcher:
        guess(A, user="zoë"), guess(B), guess(C, user="ana")
        log_in(log, sshd, B)
        settle(watcher)
    with State(tmp_path / "state") as state:
        yield state


def test_the_urgent_come_first_and_then_the_weightiest(state):
    first, *rest = (own.incident for own in queue.incidents(state).rows)
    assert list(first.addresses) == [B]
    assert [own.urgent for own in (first, *rest)] == [True, False, False]
    assert rest[0].weight >= rest[1].weight
    assert sources(state, order="newest") == [C, B, A]
    assert sources(state, order="newest", offset=1, limit=1) == [B]


def test_the_command_lists_the_queue(state, cli):
    state.mark_incident(1, True)
    listed = cli("manage", "incidents", "--queue", "--state", state.folder, "--json").json["incidents"]
    assert [own["id"] for own in listed] == [2, 3]


@pytest.mark.parametrize(
    ("text", "found"), [("zoë", [A]), ("ANA ", [C]), (B, [B]), ("signature", []), ("%", []), ("'", [])]
)
def test_search_finds_names_and_lines_but_not_the_names_of_fields(state, text, found):
    assert sources(state, search=text) == found
    assert {record.source for record, _ in queue.decisions(state, text).rows} == set(found)


def test_an_incident_stays_open_until_its_latest_alarm_is_marked(state):
    block, break_in = queue.incident(state, 2).decisions
    state.mark_incident(2, False, until=block.id)
    assert (sources(state)[0], sources(state, "false")) == (B, [B])
    state.mark_incident(2, True, until=break_in.id)
    assert queue.counts(state) == {"open": 2, "true": 1, "false": 0, "all": 3}
    assert not queue.incident(state, 2).open


def test_a_mark_counts_against_the_budget_at_once_and_can_be_cleared(state, cli):
    def counted():
        return state.status()["false_alarms"]["incidents"]

    state.mark_incident(1, False)
    assert counted() == 1
    assert "no mark" in cli("manage", "mark", 1, "clear", "--incident", "--state", state.folder).out
    assert (counted(), state.labels()) == (0, [])


def test_a_state_from_before_the_queue_is_ranked_the_same(state):
    query = "SELECT id, urgent, round(weight, 6) FROM incident ORDER BY id"
    ranked = state.db.execute(query).fetchall()
    state.close()
    with sqlite3.connect(state.path) as db:
        db.executescript(
            "DROP INDEX incident_rank; DROP INDEX decision_incident; ALTER TABLE incident DROP urgent;"
            "ALTER TABLE incident DROP weight; PRAGMA user_version = 3"
        )
    with State(state.folder) as again:
        assert again.db.execute(query).fetchall() == ranked
