import json
from typing import Annotated, Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BeforeValidator, Field, ValidationError

from tocsin.core.config import Config, documents, load_config, read_config, validate
from tocsin.core.errors import TocsinError
from tocsin.core.units import parse_duration


class Rung(Config):
    action: Literal["notify", "block"]
    source: str = Field("any", alias="from")
    lasts: Annotated[float, BeforeValidator(parse_duration)] = 60


class Ladder(Config):
    discount: float = Field(0.9, gt=0, lt=1)
    reward: float = 0
    rungs: tuple[Rung, ...] = ()


@pytest.fixture
def saved(tmp_path):
    def save(content, name="model.yaml"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.mark.parametrize("name", ["model.yaml", "model.JSON"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_editors_save_them(saved, name, encoding):
    text = '{"discount": 1e-5,\r\n "rungs": [{"action": "block", "from": "é", "lasts": "10m"}]}'
    expected = Ladder(discount=1e-5, rungs=[Rung(action="block", source="é", lasts=600)])
    assert load_config(saved(text.encode(encoding), name), Ladder) == expected


def test_scalars_mean_what_they_look_like(saved):
    found = read_config(saved("[1e-5, 010, 1_000, .5, no, 22:00, 2026-03-01, True, ~, 10.0.0.1]"))
    assert found == [1e-5, 10, 1000, 0.5, "no", "22:00", "2026-03-01", True, None, "10.0.0.1"]


def test_a_merge_may_be_overridden(saved):
    found = read_config(saved("a: &a {x: 1, y: 2}\nb: &b {<<: *a, x: 3}\nc: {<<: *b}"))
    assert found["b"] == found["c"] == {"x": 3, "y": 2}


ALIAS_BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))
FAULTS = [
    ("discont: 0.5", "m.yaml", "unknown key 'discont'; did you mean 'discount'?"),
    ("rungs: [{action: block, form: x}]", "m.yaml", "rungs[0]: unknown key 'form'; did you mean 'from'?"),
    ("rungs: [{action: ban}]", "m.yaml", "rungs[0].action: found 'ban'; expected 'notify' or 'block'"),
    ("rungs: [{}]", "m.yaml", "rungs[0]: the key 'action' is missing"),
    ("rungs: [{action: block, lasts: soon}]", "m.yaml", "rungs[0].lasts: found 'soon'; expected a duration"),
    ("rungs: [{action: block, from: 1}]", "m.yaml", "put it in quotes"),
    ("rungs: 3", "m.yaml", "found 3; expected a list"),
    ("discount: 2\nreward: x", "m.yaml", "discount: found 2; expected less than 1\n  reward: found 'x'"),
    ("reward: .inf", "m.yaml", "finite"),
    ('{"reward": NaN}', "m.json", "finite"),
    ("reward: 1\nreward: 2", "m.yaml", "line 2, column 1: found the key 'reward' twice"),
    ('{"reward": 1, "reward": 2}', "m.json", "'reward' twice"),
    ('{"reward": 1\n"x"}', "m.json", "line 2, column 1: not valid JSON"),
    ("rungs:\n\t- a", "m.yaml", "spaces, not tabs"),
    ("- 1", "m.yaml", "expected keys with values"),
    (" \n", "m.yaml", "empty"),
    (b"a: \xe9\xe9", "m.yaml", "UTF-8"),
    (b'"\xe9\xe9"', "m.json", "UTF-8"),
    ("a: !!python/name:os.getcwd", "m.yaml", "could not determine a constructor"),
    ("a: &a [*a]", "m.yaml", "loop"),
    (ALIAS_BOMB, "m.yaml", "counting aliases"),
    ("[" * 100_000, "m.yaml", "64 levels"),
    ("[" * 100_000, "m.json", "64 levels"),
    ("[" * 65 + "]" * 65, "m.json", "64 levels"),
]


@pytest.mark.parametrize(("content", "name", "message"), FAULTS, ids=range(len(FAULTS)))
def test_faults_name_the_file_and_the_cause(saved, content, name, message):
    path = saved(content, name)
    with pytest.raises(TocsinError) as caught:
        load_config(path, Ladder)
    assert str(caught.value).startswith(str(path))
    assert message in str(caught.value)


def test_large_and_missing_files_are_refused(saved, monkeypatch, tmp_path):
    monkeypatch.setattr(documents, "MAX_BYTES", 4)
    with pytest.raises(TocsinError, match="larger than the limit"):
        read_config(saved("a: 12"))
    with pytest.raises(TocsinError, match="No such file"):
        read_config(tmp_path / "absent.yaml")


def test_models_are_frozen():
    with pytest.raises(ValidationError, match="frozen"):
        validate({}, Ladder).reward = 1


LEAVES = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False)


@given(st.recursive(LEAVES, lambda inner: st.lists(inner) | st.dictionaries(st.text("ab: #1"), inner)))
def test_json_reads_the_same_as_yaml(saved, data):
    assert read_config(saved(json.dumps(data), "a.json")) == read_config(saved(json.dumps(data))) == data
