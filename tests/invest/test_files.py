import json
import math
from pathlib import Path

import networkx as nx
import pytest

from tocsin.core.examples import EXAMPLES
from tocsin.invest import Kind, load_scenario, solve

OFFICE = ("--source", "internet", "--loss", "database=1000", "--loss", "file server=300")


@pytest.fixture
def save(tmp_path):
    def write(name, content):
        (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
        return tmp_path / name

    return write


def loss(path, budget=0, **options):
    return solve(load_scenario(path, budget=budget, **options)).true_loss


def test_the_command_of_the_design(cli, examples):
    graph = examples / "split-join.csv"
    found = cli(
        "invest", graph, "--source", "s", "--loss", "5=1", "--budget", 10, "--alpha", 0.6, "--json"
    ).json
    assert found["true_loss"] == pytest.approx(1.67591577e-4, rel=1e-6)
    assert found["perceived_loss"] == pytest.approx(math.exp(-2 * 3.69398063**0.6 - 2 * 0.65300969**0.6))
    amounts = {(each["from"], each["to"]): each["amount"] for each in found["investments"]}
    assert amounts["4", "5"] == pytest.approx(3.69398063, abs=1e-5)
    assert sum(amounts.values()) == pytest.approx(10)
    assert found["seconds"] > 0


@pytest.mark.parametrize("losses", [["a=1", "--loss", "b=2"], ["a=1", "b=2"], ["a=1,b=2"]])
def test_losses_can_be_listed_in_any_way(cli, save, losses):
    graph = save("g.csv", "from,to\ns,a\ns,b\n")
    assert cli("invest", graph, "--loss", *losses, "--budget", 0, "--json").json[
        "true_loss"
    ] == pytest.approx(3)


@pytest.mark.parametrize(
    "content",
    [
        "from,to,probability\n01,1,0.5\n1,t,\n",
        "from,to,probability\n01,caf\u00e9 pc,0.5\ncafe\u0301\u00a0pc,t,1\n",
        "\ufeffMy graph\r\n\r\nSource;Target;Chance\r\n01;1;0,5\r\n1;t;1\r\n",
        "from\tto\tprobability\tcomment\n01\t1\t50%\tweb\n01\t1\t50%\tweb\n1\tt\t100 %\t\n",
    ],
)
def test_a_table_as_people_save_it(save, content):
    assert loss(save("g.csv", content), 1, sources=["01"], losses={"t": 1}) == pytest.approx(0.5 / math.e)


def test_a_table_with_gates_kinds_and_fixed_edges(save):
    graph = save("g.csv", "from,to,kind,gate,defendable\ns,t,a,AND,no\ns,u,b,,no\nu,t,c,and,no\n")
    kinds = {"a": Kind(0.5), "*": Kind(0.2)}
    assert loss(graph, 5, losses={"t": 1}, kinds=kinds) == pytest.approx(0.5 * 0.2 * 0.2)


def test_one_control_a_node(save):
    graph = save("g.csv", "from,to\na,t\nb,t\n")
    assert loss(graph, 2) == pytest.approx(math.exp(-1))
    assert loss(graph, 2, per_node=True) == pytest.approx(math.exp(-2))


@pytest.mark.parametrize("kind", [nx.DiGraph, nx.Graph])
def test_graphml(tmp_path, kind):
    graph = kind()
    graph.add_node("n0", label="internet", source=True)
    graph.add_node("n2", loss=10.0)
    graph.add_edges_from([("n0", "n1", {"probability": 0.5}), ("n1", "n2", {"sensitivity": 2.0})])
    nx.write_graphml(graph, tmp_path / "g.graphml")
    assert loss(tmp_path / "g.graphml", 1) == pytest.approx(5 * math.exp(-2))
    assert loss(tmp_path / "g.graphml", sources=["n1"]) == pytest.approx(10)


def test_mulval_arcs_list_the_conclusion_first(save):
    save("ARCS.CSV", "1,2,-1\n2,3,-1\n2,4,-1\n")
    vertices = save(
        "VERTICES.CSV",
        '1,"execCode(pc,root)","OR",0\n2,"RULE 2 (exploit)","AND",0\n'
        '3,"attackerLocated(net)","LEAF",1\n4,"vulExists(pc,x)","LEAF",1\n',
    )
    options = {
        "losses": {"execCode(pc,root)": 10},
        "kinds": {"vulExists": Kind(0.5), "exploit": Kind(0.4, 3)},
    }
    assert loss(vertices, 1, **options) == pytest.approx(10 * 0.5 * 0.4 * math.exp(-3))
    assert loss(vertices.parent, sources=["3"], losses={"1": 10}) == pytest.approx(10)


@pytest.mark.parametrize(("operator", "expected"), [("AND", 0.125), ("OR", 0.25)])
def test_attack_flow(save, operator, expected):
    objects = [
        {"type": "attack-flow", "id": "f", "start_refs": ["a", "b"]},
        {"type": "attack-action", "id": "a", "name": "Scan", "effect_refs": ["c"]},
        {"type": "attack-condition", "id": "c", "description": "Found", "on_true_refs": ["o"]},
        {"type": "attack-action", "id": "b", "name": "Phish", "effect_refs": ["o"]},
        {"type": "attack-operator", "id": "o", "operator": operator, "effect_refs": ["t"]},
        {"type": "attack-action", "id": "t", "name": "Log in"},
    ]
    graph = save("flow.json", {"type": "bundle", "objects": objects})
    assert loss(graph, losses={"log in": 1}, kinds={"*": Kind(0.5)}) == pytest.approx(expected)


def test_mal_defences_and_uncertain_steps(save):
    def step(number, name, kind, children=(), **more):
        return {
            "id": number,
            "asset": "App",
            "name": name,
            "type": kind,
            "children": dict.fromkeys(children),
            **more,
        }

    steps = [
        step(0, "connect", "or", [3, 4]),
        step(1, "patched", "defense", [3], defense_status="0.2"),
        step(2, "encrypted", "notExist", [4], existence_status="True"),
        step(3, "exploit", "and", [0, 5], ttc={"type": "function", "name": "HardAndUncertain"}),
        step(4, "sniff", "and", [5]),
        step(5, "read", "or"),
    ]
    graph = save("mal.json", {"attack_steps": {f"App:{each['name']}": each for each in steps}})
    assert loss(graph, sources=["App:connect"], losses={"App:read": 1}) == pytest.approx(0.8 * 0.5)


def test_opengraph_matches_by_id_or_name(save):
    nodes = [{"id": "1", "properties": {"name": "BOB"}}, {"id": "2", "properties": {"name": "DC"}}]
    edges = [
        {"kind": "MemberOf", "start": {"value": "bob", "match_by": "name"}, "end": {"value": "9"}},
        {
            "kind": "AdminTo",
            "start": {"value": "9"},
            "end": {"value": "2"},
            "properties": {"probability": 0.5},
        },
    ]
    graph = save("og.json", {"graph": {"nodes": nodes, "edges": edges}})
    options = {"sources": ["BOB"], "losses": {"DC": 1}, "kinds": {"*": Kind(0.1)}}
    assert loss(graph, **options) == pytest.approx(0.05)


def test_a_simulator_network(save):
    network = (
        "nodes: {a: {entry: true, vulnerability: 0.9}, b: {}, c: {high_value: true, vulnerability: 0.4}}\n"
    )
    assert loss(save("n.yaml", network + "edges: [[b, a], [c, b]]"), 1) == pytest.approx(
        42 * 25 * 23 / 101**3 / math.e
    )
    scenario = load_scenario(EXAMPLES / "netsim" / "networks" / "office.yaml", budget=3)
    assert solve(scenario).true_loss < solve(scenario.budgeted(0)).true_loss


def test_a_scenario_adds_to_a_graph_and_flags_outrank_it(save):
    save("g.csv", "from,to,kind\ns,a,x\ns,b,x\na,t,y\nb,t,y\n")
    text = "graph: g.csv\nlosses: {t: 1}\nbudget: 2\nkinds: {y: {probability: 0.5}}\n"
    assert loss(save("a.yaml", text), None) == pytest.approx(0.5 * math.exp(-1))
    assert loss(save("b.yaml", text + "controls: {wall: {kinds: [x]}}"), 3) == pytest.approx(
        0.5 * math.exp(-3)
    )
    assert loss(save("c.yaml", text + "undefendable: {nodes: [a], edges: [[a, t]]}"), 3) == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("name", "ends"),
    [
        ("mulval", ("--source", "attackerLocated(internet)", "--loss", "execCode(workStation,root)=100")),
        ("attack-flow.json", ("--loss", "Exploit Public-Facing Application=100")),
        (
            "mal-toolbox.json",
            ("--source", "OS App:fullAccess", "--loss", "Program 2:specificAccess=100"),
        ),
        ("bloodhound-opengraph.json", ("--source", "BOB", "--loss", "234=100")),
    ],
)
@pytest.mark.parametrize("named", [True, False])
def test_every_sample_runs_from_file_to_report(cli, shared, tmp_path, name, ends, named):
    graph, report = shared / "attack-graphs" / name, tmp_path / "r.html"
    found = cli(
        "invest", graph, *ends * named, "--budget", 5, "--alpha", 0.7, "--report", report, "--json"
    ).json
    assert found["status"] == "optimal"
    assert 0 < found["true_loss"] < found["undefended_loss"]
    assert "Loss against budget" in report.read_text()


@pytest.mark.parametrize("scenario", ["office.csv", "two-defenders.yaml"])
def test_a_written_allocation_scores_the_same(cli, examples, tmp_path, scenario):
    given = ("invest", examples / scenario, *(*OFFICE, "--budget", 4) * scenario.endswith("csv"), "--json")
    solved, scored = (
        cli(*given, "-o", tmp_path / "a.csv").json,
        cli(*given, "--score", tmp_path / "a.csv").json,
    )
    assert scored["true_loss"] == pytest.approx(solved["true_loss"], rel=1e-12)
    assert scored["gap"] < 1e-6


def test_scoring_an_allocation(cli, examples, save):
    plan = save("plan.csv", "from,to,amount\ns,1,1\n1,2,3\n")
    found = cli("invest", examples / "split-join.csv", "--score", plan, "--json").json
    assert found["true_loss"] == pytest.approx(math.exp(-1))
    assert found["compared"]["best"]["true_loss"] == pytest.approx(math.exp(-4))
    assert "over its budget" in cli("invest", examples / "split-join.csv", "--score", plan, "--budget", 2).err


@pytest.mark.parametrize(
    ("name", "content", "flags", "said"),
    [
        ("g.csv", "from,to\ns,a\nb,t\n", "--source s --loss t=1", "the asset 't' is unreachable from 's'"),
        (
            "g.csv",
            "from,to,gate\ns,t,AND\nb,t,AND\n",
            "--source s --loss t=1",
            "the AND step 't' also needs 'b'",
        ),
        ("g.csv", "from,to\ns,web\n", "--loss wbe=1", "unknown node 'wbe'; did you mean 'web'?"),
        ("g.csv", "from,to\ns,web\n", "--source x", "g.csv: unknown node 'x'"),
        (
            "g.csv",
            "from,to,probability\ns,a,.5\na,t,1.5\n",
            "",
            "row 2: found the probability 1.5; expected 0 to 1",
        ),
        ("g.csv", "from,to,sensitivity\ns,a,-1\n", "", "row 1: found the sensitivity -1"),
        ("g.csv", "from,to,probabilty\ns,a,.5\n", "", "name it 'probability'"),
        ("g.csv", "from,to\ns,a\nb,\n", "", "row 2: found no value"),
        ("g.csv", "from,to\ns,web\nWeb,t\n", "", "found the nodes 'Web' and 'web'"),
        ("g.csv", "s,a\na,t\n", "", "no column is called 'from'"),
        ("g.csv", "from,to\ns,a\n", "--alpha 1.2", "found the alpha 1.2"),
        ("g.csv", "from,to\ns,a\n", "--loss a=nan", "found the loss"),
        ("g.csv", "from,to\ns,a\n", "--loss a", "expected NODE=AMOUNT"),
        ("g.csv", "from,to\ns,a\n", "--loss a=1,000", "expected a plain number"),
        ("g.csv", "from,to\ns,a\n", "--spread 2", "the highest floor is 1"),
        ("g.csv", "from,to,kind\ns,a,ssh\n", "--kind shh=0.5", "did you mean 'ssh'"),
        ("g.csv", "from,to\ns,a\n", "--kind *=2", "found the probability"),
        ("g.graphml", "<graphml", "", "not valid GraphML"),
        ("g.json", '{"graph": {"edges": [{"kind": "x"}]}}', "", "graph.edges[0]: the key 'start' is missing"),
        ("g.yaml", "edges: [[s, a, 2]]", "", "edges[0]: found 2"),
        (
            "g.yaml",
            "edges: [[s, a]]\ncontrols: {p: {edges: [[a, s]]}}",
            "",
            "controls.p: the graph has no edge",
        ),
        (
            "g.yaml",
            "edges: [[s, a]]\ndefenders: {it: {losses: {b: 1}, budget: 1}}",
            "",
            "defenders.it: unknown node",
        ),
    ],
)
def test_bad_input_is_named(cli, save, name, content, flags, said):
    run = cli("invest", save(name, content), "--budget", 1, *flags.split())
    assert run.code == 2
    assert said in run.err


def test_an_output_never_replaces_an_input(cli, save):
    graph, scenario = save("g.csv", "from,to\ns,a\n"), save("s.yaml", "graph: g.csv\nbudget: 1")
    assert "would destroy" in cli("invest", scenario, "-o", graph).err
    assert graph.read_text() == "from,to\ns,a\n"


def test_the_report_draws_and_names_stay_text(cli, save, tmp_path, page):
    name = "<img src=x onerror=alert(1)>"
    graph = save("g.csv", f"from,to,probability\ns,{name},0.5\n{name},=1+1,0.5\n")
    cli("invest", graph, "--budget", 2, "--report", tmp_path / "r.html", "-o", tmp_path / "a.csv")
    page.goto((tmp_path / "r.html").as_uri())
    page.wait_for_selector("body[data-drawn]")
    assert page.locator(".js-plotly-plot").count() == 2
    assert f"s -> {name}" in page.inner_text("body")
    assert ",'=1+1," in (tmp_path / "a.csv").read_text()


def test_the_scenario_in_the_reference_runs(cli, save, examples):
    reference = (Path(__file__).parents[2] / "docs" / "reference" / "invest.md").read_text()
    save("office.csv", (examples / "office.csv").read_text())
    found = cli("invest", save("s.yaml", reference.split("```yaml")[1].split("```")[0]), "--json").json
    assert found["status"] == "equilibrium"
    assert found["deception"]["value"] > 0


def test_a_budget_in_the_wrong_unit_is_pointed_out(cli, examples):
    said = cli("invest", examples / "split-join.csv", "--budget", 10_000).out
    assert "10^-4342.9" in said
    assert "different units" in said
