import json

import numpy as np
import pytest
from scipy import stats

from tocsin.core.errors import TocsinError
from tocsin.identify.counts import CountModel, fit_counts
from tocsin.stopping import load_model, parse_model

BASE = {
    "stops": 2,
    "discount": 1,
    "onset": 0.1,
    "observations": {"quiet": [0.9, 0.1], "intrusion": [0.4, 0.6]},
    "rewards": {"continue_quiet": 1, "continue_intrusion": -2, "stop_quiet": -5, "stop_intrusion": [4, 2]},
}


def seeing(quiet, intrusion=(1.0,)):
    return {"observations": {"quiet": quiet, "intrusion": list(intrusion)}}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (seeing([0.5, 0.4]), "observations.quiet: the probabilities add up to 0.9"),
        (seeing([1.5, -0.5]), "observations.quiet: found -0.5"),
        (seeing([]), "add up to 0;"),
        (seeing({"distribution": "poisson"}), "'mean' is missing"),
        (seeing({"distribution": "poisson", "mean": 1, "trials": 3}), "unknown poisson parameter 'trials'"),
        (seeing({"distribution": "poisson", "mean": 1e30}), "at most 1,000,000"),
        ({"observations": {"quiet": [1]}}, "expected quiet and intrusion"),
        ({"rewards": BASE["rewards"] | {"continue_intrusion": 1}}, "the value is infinite"),
        ({"onset": 0}, "the value is infinite"),
        ({"onset": 1.5}, "onset: found 1.5"),
        ({"stops": 3}, "rewards.stop_intrusion: found 2 entries"),
        ({"stops": 0}, "stops: found 0"),
        ({"discount": 1.1}, "discount: found 1.1"),
        ({"ends": {"on_stop": 2}}, "ends.on_stop: found 2"),
        ({"onsett": 0.1}, "did you mean 'onset'"),
    ],
)
def test_a_bad_model_is_refused_by_name(change, message, tmp_path, cli):
    path = tmp_path / "model.json"
    path.write_text(json.dumps(BASE | change))
    run = cli("solve", path)
    assert run.code == 2
    assert message in run.err
    assert "model.json" in run.err


def test_a_mistyped_example_gets_the_near_miss(cli):
    assert "did you mean 'three-stops'" in cli("solve", "three-stop").err


@pytest.mark.parametrize(
    ("named", "reference"),
    [
        ({"distribution": "uniform", "low": 2, "high": 6}, stats.randint(2, 7)),
        ({"distribution": "binomial", "trials": 30, "chance": 0.2}, stats.binom(30, 0.2)),
        ({"distribution": "beta-binomial", "trials": 9, "alpha": 0.7, "beta": 3}, stats.betabinom(9, 0.7, 3)),
        ({"distribution": "poisson", "mean": 7.5}, stats.poisson(7.5)),
        ({"distribution": "geometric", "mean": 3}, stats.nbinom(1, 0.25)),
        ({"distribution": "negative-binomial", "mean": 2, "variance": 80}, stats.nbinom(2 / 39, 1 / 40)),
    ],
)
def test_named_distributions_agree_with_scipy(named, reference):
    quiet = parse_model(BASE | seeing(named)).quiet
    assert quiet == pytest.approx(reference.pmf(np.arange(quiet.size)), abs=1e-6)


def test_counters_multiply_and_survive_a_round_trip():
    counters = {"a": BASE["observations"], "b": {"quiet": [0.5, 0.3, 0.2], "intrusion": [0.1, 0.9]}}
    model = parse_model(BASE | {"observations": {"counters": counters}})
    assert model.quiet.reshape(model.counter_sizes)[1, 2] == pytest.approx(0.1 * 0.2)
    assert parse_model(json.loads(json.dumps(model.to_dict()))).to_dict() == model.to_dict()


def test_an_identified_model_is_found_beside_the_file(tmp_path):
    counts = CountModel(fit_counts([0, 3], [900, 100], "empirical"), fit_counts([0, 20, 22], [10, 50, 40]))
    (tmp_path / "counts.json").write_text(json.dumps(counts.to_dict()))
    (tmp_path / "model.json").write_text(json.dumps(BASE | {"observations": {"identified": "counts.json"}}))
    assert load_model(tmp_path / "model.json").log_ratios[:23] == pytest.approx(counts.log_ratio(range(23)))


def fitted_to(path, **more):
    return parse_model(BASE | {"observations": {"histograms": str(path), **more}})


def test_the_testbed_model_keeps_the_measured_means_and_zeros(shared):
    model = fitted_to(shared / "stopping" / "testbed-histograms.csv", metric="num_new_severe_alerts")
    counts = np.arange(model.quiet.size)
    assert (model.quiet @ counts, model.intrusion @ counts) == pytest.approx((8.5, 80.1), rel=0.02)
    assert model.quiet[0] == pytest.approx(0.63, abs=0.005)


def test_histograms_are_weighted_by_their_counts(tmp_path):
    (tmp_path / "h.csv").write_text("Intrusion;Value;Count\nno;0;9000\nno;7;1000\nyes;0;100\nyes;7;900\n")
    model = fitted_to(tmp_path / "h.csv", method="empirical")
    assert (model.quiet[7], model.intrusion[7]) == pytest.approx((0.1, 0.9), abs=0.003)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,0,0,5\nb,1,0,5", "several metrics"),
        ("a,0,0,5\na,0,1,5", "state 'intrusion'"),
        ("a,0,0,5\na,2,1,5", "row 2: found '2'"),
        ("a,0,0,5\na,1,-1,5", "row 2: found -1"),
        ("a,0,0,5\na,1,5000000,5", "set `largest`"),
    ],
)
def test_bad_histograms_name_their_fault(rows, message, tmp_path):
    (tmp_path / "h.csv").write_text(f"metric,intrusion,value,count\n{rows}\n")
    with pytest.raises(TocsinError, match=message):
        fitted_to(tmp_path / "h.csv")
