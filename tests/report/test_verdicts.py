"""A report's colour and figures follow its result."""

from dataclasses import replace
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from tocsin import invest, stopping
from tocsin.harden.share import Share
from tocsin.report.causal.pages import _bands
from tocsin.report.game import summary as game_summary
from tocsin.report.harden import neural
from tocsin.report.invest import study_page
from tocsin.report.invest import summary as invest_summary


def test_bands_over_five_replicates_are_students():
    regrets = np.array([[10.0], [11], [12], [13], [15]])
    drawn = _bands({"dcbo": (np.ones(1), regrets)}, "trial", "regret")["data"]
    heights = [height for trace in drawn for height in trace["y"]]
    expected = stats.t.interval(0.95, 4, regrets.mean(), stats.sem(regrets[:, 0]))
    assert (min(heights), max(heights)) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(("through", "colour"), [(2, "good"), (30, "warning"), (98, "bad")])
def test_a_defence_is_coloured_by_what_it_lets_through_at_any_size(through, colour):
    def system(*counts):
        levels = [
            SimpleNamespace(size=k + 1, worst=Share.of(np.arange(100) < n)) for k, n in enumerate(counts)
        ]
        return SimpleNamespace(levels=levels, accuracy=Share.of(np.arange(100) < 95))

    audit = SimpleNamespace(results={"none": system(90, 100), "adversarial": system(1, through)})
    assert neural.verdict(audit)[1] == colour


@pytest.mark.parametrize(("alpha", "colour"), [(1, "good"), (0.4, "warning")])
def test_spending_that_bias_wastes_is_not_green(alpha, colour):
    pairs = ["s1", "12", "13", "24", "34", "45"]
    draft = invest.Draft([invest.Edge(*pair, 1.0) for pair in pairs])
    scenario = invest.load_scenario(draft, sources=["s"], losses={"5": 1}, budget=5, alpha=alpha)
    assert invest_summary.verdict(invest.study(scenario))[1] == colour


def test_a_game_says_when_it_misses_its_tolerance():
    study = stopping.study_game(stopping.load_game("seven-stop-game"), tolerance=0.5, episodes=0)
    assert study.converged
    assert "short of" not in game_summary.verdict(study)
    assert "short of the tolerance 1e-12" in game_summary.verdict(replace(study, tolerance=1e-12))


def test_two_outputs_cannot_share_a_name(cli, tmp_path):
    assert cli("game", "seven-stop-game", "-o", tmp_path / "x", "--report", tmp_path / "x").code == 2
    assert not (tmp_path / "x").exists()


def test_long_names_that_differ_in_the_middle_are_drawn_apart(page, tmp_path):
    names = [f"emea-production-cluster-{number}.internal.example.com" for number in (101, 102, 103)]
    draft = invest.Draft([invest.Edge(*pair, 0.9, sensitivity=1e-5) for pair in pairwise(names)])
    scenario = invest.load_scenario(draft, sources=names[:1], losses={names[2]: 5e6}, budget=250_000)
    page.goto(study_page(invest.study(scenario)).write(tmp_path / "r.html").as_uri())
    page.wait_for_selector("body[data-drawn]")
    assert {"…101…", "…102…", "…103…"} <= set(page.locator(".textpoint").all_text_contents())
    assert "e+0" not in page.inner_text("body")


def test_a_large_graph_is_drawn_with_its_best_funded_edge(page, tmp_path):
    way = [("s", "lobby", 1, 0), ("lobby", "hall", 1, 0), ("hall", "door", 1, 0.1), ("door", "yard", 1, 0)]
    edges = [*way, ("yard", "vault", 0.5, 0), *((f"desk {n}", "vault", 0.4, 0) for n in range(50))]
    edges += [("s", f"desk {n}", 1, 0) for n in range(50)]
    draft = invest.Draft([invest.Edge(*edge) for edge in edges])
    study = invest.study(invest.load_scenario(draft, sources=["s"], losses={"vault": 1}, budget=5))
    page.goto(study_page(study).write(tmp_path / "r.html").as_uri())
    page.wait_for_selector("body[data-drawn]")
    drawn = set(page.locator(".textpoint").all_text_contents())
    assert {"lobby", "hall", "door", "yard"} <= drawn
    assert len(drawn) < 20
