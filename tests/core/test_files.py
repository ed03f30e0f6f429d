import json
import math
import os
import stat

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tocsin.core.errors import TocsinError
from tocsin.core.examples import copy_examples
from tocsin.core.files import (
    atomic_write,
    kind_of,
    load_versioned,
    refuse_overwrite,
    save_versioned,
    write_text,
)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "new" / "policy.json"
    write_text(path, "old")

    def interrupted():
        with atomic_write(path) as file:
            file.write(b"half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert path.read_text() == "old"
    assert list(path.parent.iterdir()) == [path]


def test_permissions_and_links_survive(tmp_path):
    path, link, ordinary = tmp_path / "a", tmp_path / "link", tmp_path / "ordinary"
    ordinary.touch()
    write_text(path, "1")
    assert mode(path) == mode(ordinary)
    path.chmod(0o640)
    link.symlink_to(path)
    write_text(link, "2")
    assert (link.is_symlink(), path.read_text(), mode(path)) == (True, "2", 0o640)
    with atomic_write(path, private=True) as file:
        file.write(b"token")
    assert mode(path) == 0o600


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    write_text(pipe, "through")
    assert os.read(reader, 100) == b"through"
    os.close(reader)


def test_a_bad_place_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(TocsinError, match="file is not a folder"):
        write_text(tmp_path / "file" / "out", "")
    with pytest.raises(IsADirectoryError):
        write_text(tmp_path, "")


def test_an_input_is_not_overwritten_under_any_name(tmp_path):
    log, alias, other = tmp_path / "eve.json", tmp_path / "alias", tmp_path / "other"
    log.touch()
    other.touch()
    alias.hardlink_to(log)
    refuse_overwrite(other, [log, None, tmp_path / "absent"])
    with pytest.raises(TocsinError, match="would destroy the input"):
        refuse_overwrite(alias, [other, log])


LEAVES = st.none() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()


@given(st.recursive(LEAVES, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner)))
def test_payloads_come_back_exactly(tmp_path, value):
    save_versioned(tmp_path / "p", "policy", 1, {"value": value})
    assert load_versioned(tmp_path / "p", "policy", 1) == {"value": value}


def test_saved_files_are_readable_and_finite(tmp_path):
    path, long = tmp_path / "p", np.linspace(0, 1, 200)
    save_versioned(path, "policy", 1, {"short": np.array([1, 2]), "long": long})
    lines = path.read_text().splitlines()
    assert lines[1:4] == ['  "tocsin": "policy",', '  "format_version": 1,', '  "short": [1, 2],']
    assert max(map(len, lines)) <= 110
    with pytest.raises(ValueError, match="nan"):
        save_versioned(path, "policy", 1, {"x": [math.nan]})
    assert json.loads(path.read_text())["long"] == long.tolist()


def test_versions(tmp_path):
    path = tmp_path / "p"
    save_versioned(path, "policy", 2, {"n": 1})
    migrations = {1: lambda old: {}, 2: lambda old: {"n": old["n"] + 1}, 3: lambda old: {"n": old["n"] * 10}}
    assert load_versioned(path, "policy", 4, migrations) == {"n": 20}
    with pytest.raises(TocsinError, match="a newer Tocsin"):
        load_versioned(path, "policy", 1)
    with pytest.raises(TocsinError, match="found a policy file; expected a study file"):
        load_versioned(path, "study", 2)
    path.write_text("[]")
    with pytest.raises(TocsinError, match="not a Tocsin policy file"):
        load_versioned(path, "policy", 2)


def test_examples_keep_a_users_changes(cli, tmp_path):
    first, *others = cli("examples", tmp_path, "--json").json["written"]
    write_text(first, "mine")
    assert f"Kept your {first}" in cli("examples", tmp_path).out
    again = copy_examples(tmp_path)
    assert (again.written, len(again.unchanged), again.kept[0].read_text()) == ([], len(others), "mine")


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        ('{\n  "tocsin": "network policy", and the rest is not read', "network policy"),
        ('\ufeff{"tocsin":"policy"}', "policy"),
        ('{"a": {"tocsin": "inner"}, "b": "' + "x" * 50_000 + '", "tocsin": "policy"}', "policy"),
        ('{"rules": {"tocsin": "inner"}}', None),
        ('{"a": 1}\n{"tocsin": "policy"}\n', None),
        ('{"tocsin": 3}', None),
        ("stops: 3", None),
        ("", None),
    ],
    ids=range(8),
)
def test_the_kind_of_a_file_is_told_without_loading_it(tmp_path, content, kind):
    (tmp_path / "file").write_bytes(content.encode())
    assert (kind_of(tmp_path / "file"), kind_of(tmp_path), kind_of(tmp_path / "absent")) == (kind, None, None)
