"""Named levels, and graphs from DAGitty and Graphviz."""

import numpy as np
import pytest

from tocsin.causal import Study, intervene, load_problem
from tocsin.core.errors import TocsinError

pytestmark = pytest.mark.filterwarnings("ignore:.setParseAction. deprecated")  # within pydot
LOSS = {"none": 9.0, "sms": 2.0, "fido": 5.0}


@pytest.mark.parametrize("method", ["dcbo", "bandit", "bo", "random"])
def test_a_study_with_named_levels(cli, tmp_path, method):
    problem, data, study = tmp_path / "p.yaml", tmp_path / "d.csv", tmp_path / "s"
    problem.write_text(
        "target: loss\ncontrols: {mfa: {levels: [none, sms, fido]}}\nedges: [mfa -> loss, remote -> loss]"
    )
    rows = [
        f"{name.upper()},{'yes' if n % 2 else 'no'},{LOSS[name] + n / 20}" for name in LOSS for n in range(6)
    ]
    data.write_text("\n".join(["mfa,remote,loss", *rows]))
    assert cli("study", "new", study, problem, "--data", data, "--method", method).code == 0
    for _ in range(8):
        level = cli("study", "ask", study, "--json").json["setting"].get("mfa", "none")
        assert cli("study", "tell", study, LOSS[level], "--set", f"mfa={level}").code == 0
    assert "mfa = sms" in cli("study", "show", study, "--report", tmp_path / "r.html").out
    assert "did you mean 'fido'" in cli("study", "tell", study, 1, "--set", "mfa=fidoo").err


def test_named_levels_carry_over_slices_and_into_equations():
    problem = {"target": "Y", "controls": {"X": ["low", "mid", "high"]}, "slices": 2}
    simulation = {"equations": {"X": 0, "Y": "(X - 1)^2 + Y'"}}
    found = intervene(problem | {"simulation": simulation}, trials=5, replicates=1)
    assert found.result.typical.schedule == [{"X": "mid"}] * 2
    study = Study(problem | {"edges": ["X -> Y"]}, {"X": [["low", "high"]] * 3, "Y": np.eye(3, 2)})
    assert study.known.observations["X"].tolist() == [[0, 2]] * 3


@pytest.mark.parametrize(
    "text",
    [
        "dag { u [latent] x <- u -> y; z -> {x y} x -> y }",
        'dag {\nbb="0,0,1,1"\n"x" [exposure,pos="0,-2"]\ny [outcome]\nx->y [pos="1,2"]\nx <-> y\nz -> x\ny <- z\n}\n',
        '// a model\ndigraph G { node [shape=box]; z -> x -> y; subgraph s { "z" -> y } x -> y [dir=both] }',
        "digraph { u [latent=true]; u -> {x y}; z -> x; z -> m -> y; x -> y; m [latent] }",
    ],
)
def test_a_graph_from_another_tool(cli, tmp_path, text):
    (tmp_path / "g.txt").write_text(text)
    (tmp_path / "p.yaml").write_text("graph: g.txt\ntarget: y\ncontrols: {x: [0, 1]}")
    expected = {"z -> x", "z -> y", "x -> y", "x <-> y"}
    assert set(load_problem(tmp_path / "p.yaml").graph.edges) == expected
    assert cli("study", "new", tmp_path / "s", tmp_path / "g.txt", "--control", "x=0:1").code == 0
    problem = Study.open(tmp_path / "s").problem
    assert (set(problem.graph.edges), problem.target) == (expected, "y")


def test_an_exposure_takes_its_range_from_the_data(cli, tmp_path):
    (tmp_path / "g").write_text("dag { x [exposure] x -> y }")
    (tmp_path / "d.csv").write_text("x,y\n0.5,1\n2,3\n1,2\n")
    assert "--control x=0:1" in cli("study", "new", tmp_path / "s", tmp_path / "g").err
    assert cli("study", "new", tmp_path / "s", tmp_path / "g", "--data", tmp_path / "d.csv").code == 0
    assert Study.open(tmp_path / "s").problem.controls["x"].bounds == (0.5, 2)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("dag { x -- y }", "no direction"),
        ("pdag { x -> y }", "lack a direction"),
        ("dag { x -> y", "closing brace"),
        ("dag { x -> y -> }", "leads nowhere"),
        ("digraph { x -> }", "not valid DOT"),
    ],
)
def test_a_bad_graph_names_the_cause(text, cause):
    with pytest.raises(TocsinError, match=cause):
        load_problem({"graph": text, "target": "y", "controls": {"x": [0, 1]}})
