"""The commands as users run them: model files, messages, defences and reports."""

import pickle
import zipfile
from pathlib import Path

import lightgbm
import numpy as np
import polars as pl
import pytest
import skops.io
import torch
import xgboost
from sklearn import ensemble, linear_model
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from tocsin import harden
from tocsin.harden import neural
from tocsin.harden.example import make_example

FILES = ("synthetic-files.csv", "--label", "malicious")
DIGITS = ("digits-test.csv", "--label", "digit", "--scale", "16", "--shape", "8,8")
NET = ("digits.safetensors", *DIGITS, "--module", "net.py:Net")
QUICK = ("--eps", "0.1,0.2", "--limit", "20", "--steps", "6")


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("harden")
    make_example(folder)
    return folder


@pytest.fixture(autouse=True)
def frame(made, monkeypatch):
    monkeypatch.chdir(made)
    return pl.read_csv("synthetic-files.csv")


@pytest.fixture
def xy(frame):
    return frame.drop("malicious").to_numpy(), frame["malicious"].to_numpy()


def refused(run, *words):
    assert (run.code, run.out) == (2, ""), run.err
    for word in words:
        assert word in run.err


@pytest.mark.parametrize("name", ["boosted.skops", "linear.skops"])
def test_audit_reports_the_first_caught_rows_and_keeps_the_constraints(cli, frame, xy, name):
    found = cli(
        "harden", "audit", name, *FILES, "--constraints", "constraints.yaml", "--limit", 30, "--json"
    ).json
    model, (x, y) = harden.load_model(name), xy
    rows = np.flatnonzero((model.predict(frame.drop("malicious")) == 1) & (y == 1))[:30]
    assert [each["row"] for each in found["evasions"]] == rows.tolist()
    evading = np.array([each["features"] for each in found["evasions"]])
    assert not model.predict(pl.DataFrame(evading, found["columns"], orient="row")).any()
    steps, prices = evading - x[rows], np.array([0.5, 2] + [1] * 9) / np.ptp(x, axis=0)
    assert [each["cost"] for each in found["evasions"]] == pytest.approx(np.abs(steps) @ prices)
    assert (steps[:, [0, 2, 3, 4, 5, 6]] >= 0).all()
    assert (steps[:, 2:] % 1 == 0).all()
    assert not steps[:, 7].any()
    assert (evading[:, 8:].sum(axis=1) == 1).all()


def test_columns_are_matched_by_name_and_reported_in_the_files_order(cli, frame, tmp_path):
    frame.select(frame.columns[::-1]).with_columns(sha=pl.lit("abc")).write_csv(tmp_path / "turned.csv")
    plain, turned = (
        cli("harden", "audit", "boosted.skops", data, *FILES[1:], "--limit", 5, "--json").json["evasions"]
        for data in (FILES[0], tmp_path / "turned.csv")
    )
    assert [each["cost"] for each in turned] == pytest.approx([each["cost"] for each in plain])
    assert turned[0]["features"] == plain[0]["features"][::-1]


@pytest.mark.parametrize("name", ["x.json", "x.ubj", "x.skops", "l.txt", "l.skops"])
def test_boosters_load_from_their_own_files_and_retrain(cli, xy, tmp_path, name):
    path = tmp_path / name
    model = (
        xgboost.XGBClassifier
        if name[0] == "x"
        else lambda **more: lightgbm.LGBMClassifier(verbose=-1, **more)
    )
    model = model(n_estimators=15, max_depth=3, n_jobs=1).fit(*xy)
    if name.endswith("skops"):
        skops.io.dump(model, path)
    else:
        getattr(model, "booster_", model).save_model(path)
    evasions = cli("harden", "audit", path, *FILES, "--limit", 10, "--json").json["evasions"]
    assert [each["optimal"] for each in evasions] == [True] * 10
    assert not model.predict(np.array([each["features"] for each in evasions])).any()
    output = tmp_path / f"hard-{name}"
    result = cli(
        "harden", "retrain", path, *FILES, "--rounds", 1, "--max-loss", 0.1, "-o", output, "--json"
    ).json
    assert result["gain"] > 1
    assert cli("harden", "audit", output, *FILES, "--limit", 1, "--json").json["accuracy"]["rate"] > 0.85


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "model",
    [
        ensemble.RandomForestClassifier(3),
        ensemble.HistGradientBoostingClassifier(max_iter=9),
        ensemble.AdaBoostClassifier(n_estimators=3),
        make_pipeline(FunctionTransformer(np.log1p), KNeighborsClassifier()),
        make_pipeline(StandardScaler(), linear_model.SGDClassifier()),
        make_pipeline(StandardScaler(), MLPClassifier(4, max_iter=30, random_state=0)),
        CalibratedClassifierCV(linear_model.RidgeClassifier(), cv=2),
    ],
    ids=lambda model: str(model)[:24],
)
def test_common_models_are_on_the_allowed_list(cli, xy, tmp_path, model):
    skops.io.dump(model.fit(*xy), tmp_path / "m")
    found = cli("harden", "audit", tmp_path / "m", *FILES, "--limit", 1, "--effort", 0.1, "--json").json
    assert model.predict([found["evasions"][0]["features"]]) == [0]


class Toucher:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_files_that_run_code_need_the_flag(cli, xy, tmp_path):
    (tmp_path / "model.skops").write_bytes(pickle.dumps(Toucher(tmp_path / "ran")))
    torch.save(Toucher(tmp_path / "ran"), tmp_path / "model.safetensors")
    skops.io.dump(make_pipeline(FunctionTransformer(refused)), tmp_path / "function.skops")
    for name in ("model.skops", "model.safetensors", "function.skops"):
        refused(cli("harden", "audit", tmp_path / name, *FILES), "code", "--allow-code-execution")
    assert not (tmp_path / "ran").exists()
    (tmp_path / "m.pkl").write_bytes(pickle.dumps(DecisionTreeClassifier().fit(*xy)))
    assert cli("harden", "audit", tmp_path / "m.pkl", *FILES, "--allow-code-execution", "--json").json[
        "evasions"
    ]


def test_an_exported_network_needs_the_flag_and_gives_the_same_result(cli, tmp_path):
    module = neural.load_module("digits.safetensors", module="net.py:Net")
    program = torch.export.export(
        module, (torch.rand(4, 8, 8),), dynamic_shapes=({0: torch.export.Dim.DYNAMIC},)
    )
    torch.export.save(program, tmp_path / "net.pt2")
    exported = ("harden", "attack", tmp_path / "net.pt2", *DIGITS, *QUICK, "--attacks", "pgd")
    refused(cli(*exported), "torch.export", "runs code")
    ours = cli("harden", "attack", *NET, *QUICK, "--attacks", "pgd", "--json").json
    assert cli(*exported, "--allow-code-execution", "--json").json["results"] == ours["results"]


def test_unsupported_and_damaged_models_are_named(cli, xy, tmp_path):
    looped = DecisionTreeClassifier(max_depth=2).fit(*xy)
    looped.tree_.children_left[1] = 0
    models = {
        "expected a classifier": linear_model.Ridge().fit(*xy),
        "fit it": DecisionTreeClassifier(),
        "damaged": looped,
    }
    for message, model in models.items():
        skops.io.dump(model, tmp_path / "m")
        refused(cli("harden", "audit", tmp_path / "m", *FILES), str(tmp_path / "m"), message)
    text = lightgbm.LGBMClassifier(n_estimators=2, verbose=-1).fit(*xy).booster_.model_to_string()
    for content in (
        Path("boosted.skops").read_bytes()[:900],
        b'{"a": 1}',
        text[:2000].encode(),
        b"",
        b"a,b\n1,2\n",
    ):
        (tmp_path / "m").write_bytes(content)
        refused(cli("harden", "audit", tmp_path / "m", *FILES), str(tmp_path / "m"))
    with zipfile.ZipFile(tmp_path / "m", "w") as archive:
        archive.writestr("config.json", "{}")
    refused(cli("harden", "audit", tmp_path / "m", *FILES), "unsupported model")
    xgboost.XGBRegressor(n_estimators=2).fit(*xy).save_model(tmp_path / "r.json")
    refused(cli("harden", "audit", tmp_path / "r.json", *FILES), "reg:squarederror")


def test_columns_that_do_not_match_are_named(cli, frame, xy, tmp_path):
    data = tmp_path / "d.csv"
    frame.rename({"entropy": "entrophy"}).write_csv(data)
    refused(
        cli("harden", "audit", "boosted.skops", data, *FILES[1:]), "do not match", "did you mean 'entrophy'"
    )
    skops.io.dump(DecisionTreeClassifier().fit(xy[0][:, :9], xy[1]), tmp_path / "m")
    refused(cli("harden", "audit", tmp_path / "m", *FILES), "found 11 columns", "expects 9")
    refused(cli("harden", "audit", "spam.skops", *FILES), "one column of text")
    refused(cli("harden", "audit", "boosted.skops", *FILES, "--malicious", "2"), "unknown class '2'")
    refused(cli("harden", "attack", *NET, "--shape", "9,9"), "found 64 columns", "81")
    refused(cli("harden", "attack", "digits.safetensors", *DIGITS), "--module")
    refused(cli("harden", "attack", *NET, "--module", "torch.nn:ReLU"), "do not fit")
    refused(cli("harden", "attack", *NET, "--range", "0,0.5"), "run from 0 to 1")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("default: {frozen: true}", "no feature is free"),
        ("features: {entropy: {integer: true}}", "not a whole number"),
        ("features: {entropy: {min: 5, max: 4}}", "at least 5 and at most 4"),
        ("features: {sections: {max: 3}}", "above its max"),
        ("one_hot: [[packer_upx, packer_custom]]", "exactly one 1"),
        ("one_hot: [packer_upx, packer_custom]", "two or more columns"),
        ("features: {entrpy: {frozen: true}}", "did you mean 'entropy'"),
        ("features: {entropy: {price: 0}}", "greater than 0"),
    ],
)
def test_constraints_that_cannot_be_met(cli, tmp_path, text, message):
    (tmp_path / "c.yaml").write_text(text)
    refused(
        cli("harden", "audit", "linear.skops", *FILES, "--constraints", tmp_path / "c.yaml"),
        "c.yaml",
        message,
    )


def test_rows_that_cannot_evade_are_proved_so(cli, tmp_path):
    (tmp_path / "c.yaml").write_text(
        "default: {frozen: true}\nfeatures: {crypto_*: {frozen: false, increase_only: true}}"
    )
    run = cli(
        "harden",
        "audit",
        "linear.skops",
        *FILES,
        "--limit",
        7,
        "--constraints",
        tmp_path / "c.yaml",
        "--report",
        tmp_path / "r",
    )
    assert "for 7, none exists" in run.out


def test_no_input_is_overwritten(cli):
    refused(cli("harden", "retrain", "boosted.skops", *FILES, "-o", "boosted.skops"), "destroy")
    refused(cli("harden", "sanitise", *FILES, "-o", FILES[0]), "destroy")
    assert cli("harden", "example", ".", "--json").json["written"] == []


def test_retraining_doubles_the_cost_on_spambase(shared):
    train, test = harden.read_dataset(shared / "classifiers" / "spambase.data.gz", -1).split(0.3, 0)
    model = xgboost.XGBClassifier(n_jobs=1).fit(train.x, train.labels.astype(int))
    result = harden.retrain(model, train, test=test, limit=100)
    assert result.gain >= 2
    assert result.accuracy_change.mean >= -0.02
    assert not result.model.predict(np.array([each.features for each in result.after.evasions])).any()


def test_sanitising_drops_flipped_labels_and_restores_detection(cli, frame, tmp_path):
    flipped = np.arange(0, len(frame), 12)
    frame[flipped, "malicious"] = 1 - frame["malicious"][flipped]
    frame.write_csv(tmp_path / "d.csv")
    found = cli(
        "harden", "sanitise", tmp_path / "d.csv", *FILES[1:], "-o", tmp_path / "kept.csv", "--json"
    ).json["suspects"]
    assert np.isin(flipped, found).mean() > 0.75
    assert len(found) < 2 * len(flipped)
    assert pl.read_csv(tmp_path / "kept.csv").equals(frame.filter(~np.isin(np.arange(len(frame)), found)))
    flags = ("--rates", "0.05", "--strategies", "confident", "--replicates", 2, "--json")
    result = cli("harden", "poison", "linear.skops", *FILES, *flags).json
    headers = cli("harden", "poison", "linear.skops", *FILES, *flags[:-1]).out.splitlines()[0].split("  ")
    assert {"accuracy, sanitised", "caught, sanitised"} <= set(map(str.strip, headers))
    poisoned, sanitised = (result["doses"][0][key]["caught"]["mean"] for key in ("poisoned", "sanitised"))
    assert poisoned + 0.03 < min(sanitised, result["clean"]["poisoned"]["caught"]["mean"])


def test_the_audits_two_medians_say_which_rows_they_are_of(cli, tmp_path):
    (tmp_path / "c.yaml").write_text("default: {frozen: true}\nfeatures: {size_kb: {frozen: false}}")
    said = cli(
        "harden", "audit", "boosted.skops", *FILES, "--constraints", tmp_path / "c.yaml", "--limit", 60
    ).out
    assert "The median of those evasions costs" in said
    assert "Over all the rows, the median cost is out of reach." in said


def test_a_split_leaks_no_duplicates():
    x = np.random.default_rng(0).integers(0, 6, (400, 2))
    train, test = harden.Dataset.from_arrays(x, x[:, 0] > 2).split(0.3, 0)
    assert len(train) + len(test) == len({*map(tuple, train.x), *map(tuple, test.x)}) == 36


def test_saved_defences_load_again_and_runs_repeat(cli, tmp_path):
    flags = (
        "--train",
        "digits-train.csv",
        "--defences",
        "adversarial+hawkeye",
        "--epochs",
        1,
        "-o",
        tmp_path,
    )
    first, second = (cli("harden", "defend", *NET, *QUICK, *flags, "--json").json for _ in range(2))
    assert first["results"] == second["results"]
    attacks = first["results"]["adversarial+hawkeye"]["levels"][0]["attacks"]
    assert set(attacks) == {"fgsm", "pgd", "cw", "transfer", "logits", "adaptive"}
    weights, detector = first["written"]
    clean, *others = cli("harden", "faults", weights, *NET[1:], "--detector", detector, "--json").json[
        "faults"
    ]
    assert 0.01 < clean["flagged"]["rate"] < 0.1
    assert min(fault["accuracy"]["rate"] for fault in others) < 0.5 < clean["accuracy"]["rate"]
    refused(cli("harden", "defend", *NET, "--train", "digits-test.csv"), "held-out")


def test_a_network_on_a_table_is_audited_by_queries(cli):
    flags = ("--malicious", 8, "--limit", 1, "--effort", 0.2, "--json")
    found = cli("harden", "audit", "digits.safetensors", *DIGITS[:3], "--module", "net.py:Net", *flags).json
    module = neural.load_module("digits.safetensors", module="net.py:Net")
    assert module(torch.tensor([found["evasions"][0]["features"]])).argmax() != 8


@pytest.mark.parametrize(
    ("command", "charts"),
    [
        (("audit", "spam.skops", "synthetic-messages.csv", "--label", "label", "--limit", 20), 2),
        (("retrain", "linear.skops", *FILES, "--rounds", 1, "--max-loss", 0.2, "--limit", 20), 3),
        (
            ("poison", "linear.skops", *FILES, "--rates", "0.1", "--strategies", "random", "--replicates", 1),
            1,
        ),
        (("defend", *NET, *QUICK, "--train", "digits-train.csv", "--defences", "squeezing"), 5),
        (("faults", *NET), 1),
    ],
    ids=lambda value: value[0] if isinstance(value, tuple) else "",
)
def test_reports_draw_their_charts(cli, page, tmp_path, command, charts):
    assert cli("harden", *command, "--report", tmp_path / "r.html").code == 0
    page.goto((tmp_path / "r.html").as_uri())
    page.wait_for_selector(".js-plotly-plot")
    assert page.locator(".js-plotly-plot").count() == charts


def test_a_pipeline_that_encodes_a_column_of_words(cli, frame, tmp_path):
    kinds = np.array(["none", "upx", "custom"])[frame[:, 8:11].to_numpy().argmax(axis=1)]
    table = frame.select("entropy", pl.Series("packer", kinds), "malicious")
    table.write_csv(tmp_path / "d.csv")
    encoder = make_column_transformer((OneHotEncoder(), ["packer"]), remainder="passthrough")
    model = make_pipeline(encoder, linear_model.LogisticRegression()).fit(table[:, :2], table["malicious"])
    skops.io.dump(model, tmp_path / "m")
    for rule, switched in (("frozen: true", False), ("price: 0.0001", True)):
        (tmp_path / "c.yaml").write_text(f"features: {{packer: {{{rule}}}}}")
        flags = ("--constraints", tmp_path / "c.yaml", "--limit", 6, "--effort", 0.1, "--json")
        found = cli("harden", "audit", tmp_path / "m", tmp_path / "d.csv", *FILES[1:], *flags).json
        rows = pl.DataFrame([each["features"] for each in found["evasions"]], found["columns"], orient="row")
        assert model.predict(rows).tolist() == [0] * 6
        assert any(each["features"][1] != kinds[each["row"]] for each in found["evasions"]) == switched
