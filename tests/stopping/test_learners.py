import numpy as np
import pytest

from tocsin import stopping
from tocsin.core.errors import TocsinError
from tocsin.report.stopping.page import learning_chart, study_page
from tocsin.report.stopping.summary import gap_text
from tocsin.stopping import BeliefPolicy, load_model
from tocsin.stopping.dynamics import Dynamics
from tocsin.stopping.files.pomdp import pomdp_text
from tocsin.stopping.simulation import LENGTH, Start, run_episodes

NAMES = ["single-stop-uniform", "three-stops", "csle-default"]


def test_the_smooth_threshold_is_the_papers():
    dynamics, a = Dynamics.of(load_model("single-stop-uniform")), 0.4
    for b in (0.37, 0.4, 0.42):
        start = Start(0, odds=b / (1 - b))
        lengths = run_episodes(dynamics, np.array([[a / (1 - a)]]), 40_000, 0, smooth=True, start=start)[
            :, LENGTH
        ]
        assert (lengths == 1).mean() == pytest.approx(
            1 / (1 + (b * (1 - a) / (a * (1 - b))) ** -20), abs=0.01
        )


@pytest.mark.parametrize("name", [*NAMES, 0, 1, 2])
def test_t_spsa_ends_within_one_percent(name, random_model):
    model = load_model(name) if name in NAMES else random_model(name)
    study = stopping.solve(model, "t-spsa", seed=5, curves=False)
    assert -1e-9 <= study.share(study.runs[0].value) < 0.01


@pytest.mark.parametrize("name", NAMES)
def test_rollout_improves_a_poor_base(name):
    study = stopping.solve(load_model(name), "rollout", base=[0.02], episodes=512)
    assert study.gap(study.runs[0].value) < 0.7 * study.gap(study.baselines["base"])


def test_rollouts_action_values_have_a_closed_form():
    # Over a base that always stops, continuing earns a step's reward and then the stop at the next belief.
    rollout = stopping.Rollout(load_model("single-stop-uniform"), BeliefPolicy.from_thresholds([0]), 100_000)
    b, after = 0.25, 0.25 + 0.75 * 0.2
    expected = [10 - 100 * b + 200 * after - 100, 200 * b - 100]
    assert rollout.action_values(np.log(b / (1 - b)), 1) == pytest.approx(expected, abs=0.8)


def test_ppo_learns_from_counts_and_its_report_draws(page, tmp_path):
    study = stopping.solve(load_model("poster"), "ppo", steps=60_000)
    run = study.runs[0]
    assert study.baselines["fixed-time"] + 50 < run.value < study.exact.upper_bound
    calm, loud = run.policy.stop_chances(study.model, np.array([[0, 0, 0], [90, 12, 6]]))
    assert calm < 0.2 < 0.8 < loud
    page.goto(study_page(study).write(tmp_path / "ppo.html").as_uri())
    page.wait_for_function("document.querySelectorAll('.js-plotly-plot').length >= 2")
    assert page.get_by_text("Chance of stopping, by").count() == 3


def test_the_command_repeats_and_reports(cli, tmp_path):
    arguments = ("solve", "csle-default", "--method", "t-spsa", "--steps", 300_000, "--json")
    both = cli(*arguments, "--seeds", 2, "--report", tmp_path / "report.html").json
    second = cli(*arguments, "--seed", 1).json
    assert both["runs"][1]["thresholds"] == second["thresholds"] != both["thresholds"]
    policy = BeliefPolicy.from_thresholds(second["thresholds"])
    assert second["value"] == pytest.approx(stopping.evaluate(load_model("csle-default"), policy))
    assert second["gap"] == second["upper_bound"] - second["value"]
    assert "mean of 2 seeds" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--method", "spsa"], "did you mean 't-spsa'"),
        (["--steps", 5], "--steps is for the method t-spsa or ppo"),
        (["--method", "rollout", "--base", 2], "a belief from 0 to 1"),
        (["--method", "t-spsa", "--seeds", 0], "from 1 to 1,000"),
    ],
)
def test_bad_options_are_named(cli, arguments, message):
    run = cli("solve", "three-stops", *arguments)
    assert run.code == 2
    assert message in run.err


def test_learners_refuse_endless_episodes(alert_model):
    with pytest.raises(TocsinError, match="too long to learn from"):
        stopping.learn_spsa(alert_model(100))


def test_the_identified_example_recovers_its_histogram():
    model = load_model("identified")
    assert (model.quiet[0], model.intrusion[0]) == pytest.approx((0.6, 0.35), abs=0.02)
    means = np.stack([model.quiet, model.intrusion]) @ np.arange(model.quiet.size)
    assert means == pytest.approx([0.4 * (0.7 * 6 + 0.3 * 22), 0.65 * (0.4 * 10 + 0.6 * 45)], rel=0.05)


def read_pomdp(text):
    head = dict(line.split(": ") for line in text.splitlines()[1:7])
    states, actions, seen = (head[key].split() for key in ("states", "actions", "observations"))
    moves, rewards = np.zeros((2, len(states), len(states))), np.zeros((2, len(states)))
    shown, lines = np.zeros((len(states), len(seen))), iter(text.splitlines()[7:])
    for line in filter(None, lines):
        kind, action, state, *rest = line.replace(":", " ").split()
        action, state = slice(None) if action == "*" else actions.index(action), states.index(state)
        if kind == "T":
            moves[action, state, states.index(rest[0])] = float(rest[1])
        elif kind == "R":
            rewards[action, state] = float(rest[-1])
        elif rest:
            shown[state, seen.index(rest[0])] = float(rest[1])
        else:
            shown[state] = next(lines).split()
    return float(head["discount"]), np.array(head["start"].split(), float), moves, shown, rewards


@pytest.mark.parametrize("seed", range(4))
def test_a_search_of_the_exported_pomdp_finds_the_same_value(random_model, seed):
    model = random_model(seed, wild=True, discount=0.3, values=2)
    discount, start, moves, shown, rewards = read_pomdp(pomdp_text(model))
    assert moves.sum(axis=2) == pytest.approx(1)
    assert shown.sum(axis=1) == pytest.approx(1)

    def values(weights, depth):
        if not depth:
            return np.zeros(len(weights))
        after = np.einsum("ns,ast,to->naot", weights, moves, shown).reshape(-1, start.size)
        later = values(after, depth - 1).reshape(len(weights), 2, -1).sum(axis=2)
        return (weights @ rewards.T + discount * later).max(axis=1)

    assert values(start[None], 7)[0] == pytest.approx(stopping.solve_exact(model).value, abs=3e-3)


def test_the_learning_chart_shows_the_tables_gap():
    study = stopping.solve(stopping.load_model("csle-default"), "t-spsa", steps=300_000)
    drawn = next(trace for trace in learning_chart(study)["data"] if trace.get("name") == "Shiryaev at 0.75")
    assert f"{drawn['y'][0]:.2f}%" == gap_text(study, study.baselines["shiryaev"])
