"""The files that Attack Flow, mal-toolbox, MulVAL and BloodHound write."""

import gzip
import json
import math
import zipfile

import pytest

from tocsin.core.errors import TocsinError
from tocsin.invest import Kind, load_scenario, solve

DOMAIN = "S-1-5-21-1-2-3"


@pytest.fixture
def load(tmp_path):
    def read(content, name="graph.json", budget=0, **options):
        (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
        return load_scenario(tmp_path / name, budget=budget, **options)

    return read


def links(scenario):
    graph = scenario.graph
    return {(graph.labels[a], graph.labels[b]) for a, b in zip(graph.tails, graph.heads, strict=True)}


def action(name, *effects, **more):
    return {"type": "attack-action", "id": name, "name": name, "effect_refs": effects, **more}


def bundle(starts, *objects):
    return {"type": "bundle", "objects": [{"type": "attack-flow", "id": "f", "start_refs": starts}, *objects]}


def related(source, target):
    return {"type": "relationship", "id": source + target, "source_ref": source, "target_ref": target}


def test_a_flow_follows_relationships_and_assets_and_lists_the_rest(cli, load, tmp_path):
    steps = [action("a", "b"), action("b"), action("c", asset_refs=["disk"]), action("d"), action("island")]
    asset = {"type": "attack-asset", "id": "disk", "name": "Disk"}
    scenario = load(
        bundle(["a"], *steps, asset, related("b", "c"), related("disk", "d"), related("disk", "b"))
    )
    assert links(scenario) == {("(start)", "a"), ("a", "b"), ("b", "c"), ("c", "d")}
    assert cli("invest", tmp_path / "graph.json", "--budget", 1, "--json").json["unreachable"] == ["island"]
    assert "no attack reaches: island" in cli("invest", tmp_path / "graph.json", "--budget", 1).out


@pytest.mark.parametrize("last", [action("b"), action("b", "a")])
def test_a_flow_without_a_start_begins_at_its_root(load, last):
    scenario = load(bundle([], action("a", "b"), last), budget=1)
    assert ("(start)", "a") in links(scenario)
    assert solve(scenario).true_loss == pytest.approx(len(scenario.defenders[0].losses) / math.e)


@pytest.mark.parametrize("version", [2, 3])
def test_the_builders_own_file(load, version):
    blocks = {
        "Scan": "action",
        "Phish": "action",
        "AND": "AND_operator" if version == 3 else "and",
        "Steal": "action",
        "Kit": "tool",
    }
    arrows = [("Scan", "AND"), ("Phish", "AND"), ("AND", "Steal"), ("Phish", "Kit"), ("Steal", None)]
    objects = []

    def add(key, template, new, old, **more):
        objects.append(
            {"id": template, "instance": key, **new, **more}
            if version == 3
            else {"id": key, "template": template, "children": old, **more}
        )

    for name, template in blocks.items():
        latches = [f"{n}.{side}" for n, ends in enumerate(arrows) for side in (0, 1) if ends[side] == name]
        add(name, template, {"anchors": {"0": f"@{name}"}}, [f"@{name}"], properties=[["name", name]])
        add(f"@{name}", "vertical_anchor", {"latches": latches}, latches)
    for n in range(len(arrows)):
        template = "dynamic_line" if version == 3 else "@__builtin__line_vertical_elbow"
        add(f"line{n}", template, {"source": f"{n}.0", "target": f"{n}.1"}, [f"{n}.0", "handle", f"{n}.1"])
    scenario = load({"schema": "attack_flow_v2", "objects": objects}, "flow.afb", kinds={"*": Kind(0.5)})
    assert solve(scenario).true_loss == pytest.approx(0.125)
    assert all(word in " ".join(scenario.notes) for word in ("Kit", "loose end"))


def mal(**steps):
    return {
        "attack_steps": [
            {
                "id": name,
                "name": name,
                "type": kind,
                "children": dict.fromkeys(children.split()),
                "defense_status": 0.25,
            }
            for name, (kind, children) in steps.items()
        ]
    }


@pytest.mark.parametrize("kind", ["or", "and"])
def test_a_defence_that_is_off_lets_nobody_in(load, kind):
    graph = mal(use=("or", ""), shield=("defense", "listen"), listen=(kind, "read"), read=("and", ""))
    for asset in ("listen", "read"):
        with pytest.raises(TocsinError, match="unreachable"):
            load(graph, sources=["use"], losses={asset: 1})


def test_a_defence_that_is_off_spares_the_attacker_its_bypass(load):
    graph = mal(use=("or", "read"), shield=("defense", "bypassed"), bypassed=("or", "read"), read=("and", ""))
    assert solve(load(graph, sources=["use"], losses={"read": 1})).true_loss == pytest.approx(0.75)


def test_mulval_as_xml(load):
    facts = [
        ("execCode(web,root)", "OR", 0),
        ("RULE 2 (exploit)", "AND", 0),
        ("attackerLocated(net)", "LEAF", 1),
        ("vulExists(web)", "LEAF", 0.3),
    ]
    arcs = "".join(f"<arc><src>{a}</src><dst>{b}</dst></arc>" for a, b in ((1, 2), (2, 3), (2, 4)))
    vertices = "".join(
        f"<vertex><id>{n}</id><fact>{fact}</fact><metric>{metric}</metric><type>{gate}</type></vertex>"
        for n, (fact, gate, metric) in enumerate(facts, 1)
    )
    text = f"<attack_graph><arcs>{arcs}</arcs><vertices>{vertices}</vertices></attack_graph>"
    assert solve(load(text, "AttackGraph.xml", budget=1)).true_loss == pytest.approx(0.3 / math.e)


def opengraph(end):
    nodes = [("1", "User", "U"), ("2", "Computer", "DB"), ("3", "Group", "DB")]
    listed = [
        {"id": key, "kinds": [kind], "properties": {"name": name, "rank": int(key)}}
        for key, kind, name in nodes
    ]
    return {"graph": {"nodes": listed, "edges": [{"kind": "AdminTo", "start": {"value": "1"}, "end": end}]}}


@pytest.mark.parametrize(
    "end",
    [
        {"match_by": "name", "value": "db", "kind": "Computer"},
        {
            "match_by": "property",
            "property_matchers": [{"key": "name", "value": "DB"}, {"key": "rank", "value": 2}],
        },
    ],
)
def test_opengraph_ends_match_by_kind_and_property(load, end):
    assert load(opengraph(end)).defenders[0].losses == {"2": 1}


def test_an_end_that_matches_no_node_is_pointed_out(load):
    assert "nodes of their own: DB." in str(load(opengraph({"match_by": "name", "value": "DB."})).notes)


def test_refusals_name_the_cause(load):
    with pytest.raises(TocsinError, match="fits the nodes 2, 3"):
        load(opengraph({"match_by": "name", "value": "DB"}))
    with pytest.raises(TocsinError, match="no graph among the keys"):
        load({"hosts": []}, "export.dat")


def collection():
    def item(rid, name, own=(), **more):
        properties = {"name": name, "enabled": True, "domainsid": DOMAIN, "domain": "LAB", **dict(own)}
        return {"ObjectIdentifier": f"{DOMAIN}-{rid}".rstrip("-"), "Properties": properties, **more}

    def ids(*rids):
        return [{"ObjectIdentifier": f"{DOMAIN}-{rid}"} for rid in rids]

    rights = [
        {"PrincipalSID": f"{DOMAIN}-{rid}", "RightName": right}
        for rid, right in ((1200, "GetChanges"), (1103, "GetChangesAll"))
    ]
    session = {"Results": [{"UserSID": f"{DOMAIN}-1102", "ComputerSID": f"{DOMAIN}-1001"}]}
    local = [{"ObjectIdentifier": f"{DOMAIN}-1001-544", "Results": ids(1101)}]
    files = {
        "users": [item(1101, "CLERK"), item(1102, "ADMIN"), item(1103, "SYNC", {"enabled": False})],
        "groups": [item(512, "DOMÄNEN-ADMINS", Members=ids(1102)), item(1200, "READERS", Members=ids(1103))],
        "computers": [item(1001, "PC", Sessions=session, LocalGroups=local)],
        "domains": [item("", "LAB", Aces=rights, ChildObjects=ids(512))],
    }
    return {
        f"{kind}.json": json.dumps({"data": data, "meta": {"type": kind}}).encode("utf-8-sig")
        for kind, data in files.items()
    }


@pytest.mark.parametrize("zipped", [True, False])
def test_sharphound_runs_from_ordinary_users_to_privileged_groups(tmp_path, zipped):
    path = tmp_path / "c.zip" if zipped else tmp_path
    with zipfile.ZipFile(tmp_path / "c.zip", "w") as archive:
        for name, content in collection().items():
            archive.writestr(name, content)
            (tmp_path / name).write_bytes(content)
    scenario = load_scenario(path, budget=0)
    assert scenario.defenders[0].losses == {f"{DOMAIN}-512": 1}
    assert solve(scenario).true_loss == pytest.approx(0.9 * 0.5)  # AdminTo, HasSession, MemberOf
    assert any("0.5 for HasSession (1)" in note for note in scenario.notes)
    assert solve(load_scenario(path, budget=0, kinds={"HasSession": Kind(0.1)})).true_loss == pytest.approx(
        0.09
    )
    assert solve(load_scenario(path, budget=0, sources=["SYNC"])).true_loss == pytest.approx(0.9)  # DCSync
    with pytest.raises(TocsinError, match="unreachable"):  # one right of the two
        load_scenario(path, budget=0, sources=["READERS"])


def test_json_may_be_gzipped(tmp_path):
    (tmp_path / "f.json.gz").write_bytes(gzip.compress(json.dumps(bundle(["a"], action("a"))).encode()))
    assert links(load_scenario(tmp_path / "f.json.gz", budget=0)) == {("(start)", "a")}


@pytest.mark.parametrize("name", ["sharphound.zip", "equifax.afb"])
def test_real_files_run_from_file_to_report(cli, shared, tmp_path, name):
    found = cli(
        "invest", shared / "attack-graphs" / name, "--budget", 5, "--report", tmp_path / "r.html", "--json"
    ).json
    assert (found["status"], 0 < found["true_loss"] < found["undefended_loss"]) == ("optimal", True)
    assert bool(found["unreachable"]) == (name == "sharphound.zip")
    assert all(node in (tmp_path / "r.html").read_text() for node in found["unreachable"])
