"""Tables and names stay right, and stay bounded."""

import zlib

import numpy as np
import polars as pl
import pytest

from tocsin.core.intervals import prediction_interval
from tocsin.identify import baselines, names
from tocsin.identify.encode import Encoder
from tocsin.identify.evidence import Entities
from tocsin.identify.table import Table
from tocsin.logs.normalise.tactics import TACTICS


def events_of(encoder, **columns):
    times = columns.pop("time")
    return encoder.encode(pl.DataFrame(columns).with_columns(time=pl.from_epoch(pl.Series(times))))


def test_a_table_is_a_dictionary_through_growth_and_saves():
    rng, dtype = np.random.default_rng(0), np.dtype([("value", "i8")])
    table, expected, saves = Table(dtype, 10_000), {}, []
    for round in range(30):
        keys = np.unique(rng.integers(1, 3000, 200)) << 40
        table.put(keys, value=round)
        expected |= dict.fromkeys(keys.tolist(), round)
        saves.append(table.changes(everything=False))
        table.saved()
    restored = Table(dtype, 10_000)
    restored.apply(saves)
    restored.put([keys[0]], value=-1)
    assert dict(zip(restored.keys.tolist(), restored.values["value"], strict=True)) == expected | {
        keys[0]: -1
    }


def test_names_with_one_checksum_stay_apart_and_old_ones_age_out(monkeypatch):
    monkeypatch.setattr(names, "MAX_NAMES", 10)
    known = names.Names()
    assert zlib.crc32(b"plumless") == zlib.crc32(b"buckeroo")
    assert [known[known.key(text)] for text in ("plumless", "buckeroo")] == ["plumless", "buckeroo"]
    for k in range(100):
        known.key(f"passing {k}")
        known.key("buckeroo")
    assert (len(known.texts), "buckeroo" in known, "plumless" in known) == (10, True, False)


def test_a_template_or_an_id_stands_for_text_that_varies():
    encoder = Encoder()
    texts = [f"Blocked /{k}.php" for k in range(50)] + [f"Login by {'x' * k}" for k in range(1, 51)]
    events = events_of(encoder, time=range(100), signature=texts, rule_id=[None] * 50 + ["7"] * 50)
    found = [encoder.signatures[key] for key in dict.fromkeys(events["signature"].tolist())]
    assert found == [*texts[:8], "Blocked *", *texts[50:58], "rule 7"]


def test_the_rules_on_hosts_agree_with_brute_force():
    rng, encoder, span = np.random.default_rng(1), Encoder(), 40
    times, hosts, rules = (
        1000 + np.sort(rng.integers(600, size=400)),
        *rng.integers([[4], [9]], size=(2, 400)),
    )
    tactics = [list(TACTICS)[rule : rule + 1] * int(rule < 5) for rule in rules]
    events = events_of(
        encoder, time=times, host=hosts.astype(str), signature=rules.astype(str), tactics=tactics
    )
    entities = Entities("host", encoder)
    seen = [
        set(rules[: i + 1][(hosts[: i + 1] == hosts[i]) & (times[: i + 1] > t - span)])
        for i, t in enumerate(times)
    ]
    rule, values, reasons = baselines.Tactics(span, 3, entities), np.zeros(400), np.zeros(400, np.int16)
    for part in (slice(0, 150), slice(150, 400)):
        rule.score(events[part], entities.keys(events[part]), values[part], reasons[part])
    assert values.tolist() == [len(own) for own in seen]
    assert (reasons != 0).tolist() == [sum(rule < 5 for rule in own) >= 3 for own in seen]


@pytest.mark.parametrize("count", [0, 1, 7, 400])
def test_the_prediction_interval_is_the_negative_binomials(count):
    from scipy.stats import nbinom

    assert prediction_interval(count) == nbinom(count + 0.5, 0.5).interval(0.95)
