from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest

from tocsin.logs import EVENT_SCHEMA, read_events
from tocsin.respond import learn
from tocsin.respond.synthetic.site import write_fortnight

START = 1_772_409_600  # 2026-03-02, a Monday
HOUR, DAY = 3600, 86400


def make_events(times, signature="common", **fields):
    """A table of events at these seconds after START, in the order given."""
    frame = pl.DataFrame({"time": np.round((START + np.asarray(times, float)) * 1e6).astype(np.int64)})
    values = {"signature": signature, "count": 1, "spoofable": False, **fields}
    columns = [
        pl.lit(None) if value is None else pl.lit(value) if np.isscalar(value) else pl.lit(pl.Series(value))
        for value in map(values.get, list(EVENT_SCHEMA)[1:])
    ]
    named = dict(zip(list(EVENT_SCHEMA)[1:], columns, strict=True))
    return frame.with_columns(**named).cast(dict(EVENT_SCHEMA))


def office(days, seed=0, first_day=0):
    """Twenty signatures, from one a minute to one in a few days, and an administrator's login every other day."""
    rng, parts = np.random.default_rng(seed), []
    for k in range(20):
        count = rng.poisson(1500 * 0.62**k * days)
        parts.append(make_events(rng.uniform(first_day, first_day + days, count) * DAY, f"rule {k}"))
    for day in range(first_day, first_day + days, 2):
        names = [f"audit {k}" for k in rng.permutation(7)]
        parts.append(make_events(day * DAY + rng.uniform(9, 17) * HOUR + np.arange(7) * 0.1, names))
    return together(*parts)


def together(*tables):
    return pl.concat(tables).sort("time", maintain_order=True)


def stealthy(at, names="exploit", count=8):
    return make_events(at + np.arange(count) * 12.0, [f"{names} {k}" for k in range(count)])


@pytest.fixture(scope="session")
def make():
    """The builders above; test modules cannot import each other."""

    class Make:
        events, quiet, merge, attack = map(staticmethod, (make_events, office, together, stealthy))
        start = START

    return Make


@pytest.fixture(scope="session")
def policy():
    return learn(office(14))


@pytest.fixture(scope="session")
def fortnight(tmp_path_factory):
    return write_fortnight(tmp_path_factory.mktemp("fortnight"), seed=3)


@pytest.fixture(scope="session")
def fortnight_policy(fortnight):
    return learn(fortnight.train)


@pytest.fixture(scope="session")
def fortnight_events(fortnight):
    return read_events([fortnight.test])


def sshd_line(seconds, source, user="alice", login=False, invalid=False):
    """One line of an sshd log, at these Unix seconds."""
    verb, name = "Accepted" if login else "Failed", f"invalid user {user}" if invalid else user
    time = datetime.fromtimestamp(seconds, UTC).isoformat()
    return f"{time} web1 sshd[{int(seconds * 1000) % 99991}]: {verb} password for {name} from {source} port 4001 ssh2\n"


def public_server(days, seed=0):
    """Twelve users who sometimes mistype, among guessers whom nobody labelled."""
    rng, lines = np.random.default_rng(seed), []
    for number in range(12):
        for at in START + rng.uniform(0, days * DAY, 6 * days):
            slips = rng.geometric(0.9) - 1
            lines += [
                sshd_line(at + 5 * k, f"203.0.113.{number + 1}", f"user{number}", login=k == slips)
                for k in range(slips + 1)
            ]
    for number, at in enumerate(START + rng.uniform(0, days * DAY, 8 * days)):
        for k in range(rng.integers(1, 40)):
            name = rng.choice(["root", "admin", "test", "oracle"])
            lines.append(sshd_line(at + 3 * k, f"198.18.1.{number + 1}", name, invalid=name != "root"))
    return "".join(sorted(lines))


@pytest.fixture(scope="session")
def sshd():
    return sshd_line


@pytest.fixture(scope="session")
def server_log(tmp_path_factory):
    path = tmp_path_factory.mktemp("server") / "auth.log"
    path.write_text(public_server(14))
    return path


@pytest.fixture(scope="session")
def source_policy(server_log):
    return learn(server_log, per="source")
