import pytest

from tocsin.core.errors import TocsinError
from tocsin.core.files import filling


def test_only_what_tocsin_left_is_replaced(tmp_path):
    for text in ("one", "two"):
        with filling(tmp_path, ["a"]):
            (tmp_path / "a").write_text(text)
    (tmp_path / "a").write_text("edited")
    with pytest.raises(TocsinError, match="would be destroyed"), filling(tmp_path, ["a"], sign="a"):
        pass


def test_the_demo_spares_a_policy(cli, tmp_path):
    (tmp_path / "policy.json").write_text("mine")
    assert cli("demo", "--out", tmp_path).code == 2
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
