from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

from tocsin.core.errors import TocsinError
from tocsin.triage import DPAL, STRATEGIES, Answers, Learner, Pool, Strategy, Team
from tocsin.triage.campaign import run_campaign
from tocsin.triage.classifier import Logistic
from tocsin.triage.consensus.feature_prior import FeaturePrior
from tocsin.triage.team import SimulatedCrowd


def campaign(blobs, analysts, strategy=DPAL, budget=120, seed=0, **options):
    pool, truth = blobs
    team = Team(analysts=[{"name": str(n), **analyst} for n, analyst in enumerate(analysts)])
    crowd = SimulatedCrowd(team, "abc", truth, seed)
    learner = Learner(pool, 3, team.costs, strategy, seed=seed, **options)

    def measure(learner):
        return (learner.model.chances(pool.features).argmax(axis=0) == truth).mean()

    result = run_campaign(learner, crowd, np.linspace(0, budget, 5), measure)
    return result, np.bincount(result.answers.analyst, minlength=len(analysts)) * team.costs, crowd


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_logistic_regression_equals_scikit_learns_on_weighted_rows(blobs, classes, form):
    features = blobs[0].features
    targets = np.random.default_rng(0).dirichlet(np.ones(classes), 300).T * np.exp(features.T[:classes])
    ours = Logistic(classes, tolerance=1e-8)
    ours.fit(form(features), targets)
    theirs = LogisticRegression(tol=1e-8, max_iter=1000)
    theirs.fit(np.tile(features, (classes, 1)), np.repeat(range(classes), 300), targets.ravel())
    assert pytest.approx(theirs.predict_proba(features), abs=1e-3) == ours.chances(form(features)).T
    assert ours.export().predict_proba(features) == pytest.approx(ours.chances(features).T)


def test_the_feature_prior_leaves_each_item_out_exactly(blobs):
    pool, truth = blobs
    items, weights = np.arange(12), np.linspace(0.3, 1, 12)
    given, feature_prior = np.eye(3)[truth[:12]].T, FeaturePrior(pool, 3)
    feature_prior.set_items(items, weights)
    scores = feature_prior.fit(given)
    for item in items:
        rest = items != item
        feature_prior.set_items(items[rest], weights[rest])
        feature_prior.fit(given[:, rest])
        assert scores[:, :, item] == pytest.approx(feature_prior.scores(items[[item]])[:, :, 0], abs=1e-4)


@pytest.mark.parametrize("name", STRATEGIES)
def test_every_strategy_learns_within_budget_and_never_repeats_a_question(blobs, name):
    result, spent, _ = campaign(blobs, [{"accuracy": 0.9}, {"accuracy": 0.98, "cost": 3}], STRATEGIES[name])
    assert result.accuracy[-1] > 0.85
    assert 119 <= spent.sum() <= 120
    assert len({*zip(result.answers.item, result.answers.analyst, strict=True)}) == len(result.answers.item)


def test_accuracy_at_a_cost_uses_only_what_that_cost_bought(blobs):
    team = Team(analysts=[{"name": "a", "accuracy": 0.9}, {"name": "b", "accuracy": 1, "cost": 7}])
    learner, grid = Learner(blobs[0], 3, team.costs, STRATEGIES["random"]), np.linspace(0, 100, 21)
    crowd = SimulatedCrowd(team, "abc", blobs[1], 0)
    paid = run_campaign(
        learner, crowd, grid, lambda learner: team.costs[learner.answers.analyst].sum()
    ).accuracy
    assert ((grid - 7 < paid) & (paid <= grid)).all()


@pytest.mark.parametrize(
    ("analysts", "favourite"),
    [
        ([{"accuracy": 0.35}, {"accuracy": 0.98, "cost": 4}], 1),
        ([{"accuracy": 0.95}, {"accuracy": 0.98, "cost": 4}], 0),
        ([{"accuracy": 0.9}, {"accuracy": 0.4, "cost": 4}], 0),
        ([{"accuracy": 0.9, "declines": 0.8}, {"accuracy": 0.9}], 1),
    ],
)
def test_dpal_spends_on_the_analyst_who_is_worth_it(blobs, analysts, favourite):
    spent = sum(campaign(blobs, analysts, seed=seed)[1] for seed in range(4))
    assert spent[favourite] > 2 / 3 * spent.sum()


def test_a_known_specialist_gets_their_class(blobs):
    pool, truth = blobs
    gold = np.where(np.arange(300) < 90, truth, -1)
    rows = [(i, k, truth[i] if truth[i] == k else i // 3 % 3) for i in range(90) for k in (0, 1)]
    learner = Learner(pool, 3, [1, 1], STRATEGIES["moon"], gold=gold)
    learner.update(Answers.of(rows))
    plan = learner.plan()
    pairs = np.array([plan.take(np.ones(2, bool)) for _ in range(100)])
    for analyst in (0, 1):
        assert (pairs[truth[pairs[:, 0]] == analyst, 1] == analyst).mean() > 0.8


def test_teaching_leaves_the_analysts_better(blobs):
    analysts = [{"accuracy": 0.45, "from_feedback": 0.2}, {"accuracy": 0.98, "cost": 4}]
    taught, untaught = (campaign(blobs, analysts, STRATEGIES[name])[2] for name in ("dpal-teach", "dpal"))
    assert untaught.accuracy[0].mean() == pytest.approx(0.45)
    assert taught.accuracy[0].mean() > 0.7


def test_a_users_criterion_steers_and_a_harmful_one_loses_weight(blobs):
    first = Strategy({"late": lambda view: view.items})
    assert campaign(blobs, [{"accuracy": 1}], first, budget=8)[0].answers.item.tolist() == [
        *range(299, 291, -1)
    ]
    harmful = DPAL.adding(easy=lambda view: view.predicted.max(axis=1))
    weights = np.mean(
        [campaign(blobs, [{"accuracy": 0.9}], harmful, seed=s)[0].weights[-1] for s in range(3)], axis=0
    )
    assert weights[-1] < 0.2
    assert weights.sum() == pytest.approx(1)
    with pytest.raises(TocsinError, match="criterion 'bad' must give finite scores"):
        campaign(blobs, [{"accuracy": 1}], DPAL.adding(bad=lambda view: [1, 2]))


@pytest.mark.parametrize("classifier", [GaussianNB(), KNeighborsClassifier(), RidgeClassifier(), "svm"])
@pytest.mark.parametrize("labels", ["vote", "guesses"])
def test_any_classifier_serves(blobs, classifier, labels):
    result = campaign(blobs, [{"accuracy": 0.95}], replace(DPAL, labels=labels), 60, classifier=classifier)[0]
    assert result.accuracy[-1] > 0.8


def test_a_batch_does_not_repeat_copies_of_one_item(blobs):
    plan = Learner(Pool(np.repeat(blobs[0].features[:40], 4, axis=0)), 3, [1]).plan()
    assert len({plan.take(np.ones(1, bool))[0] // 4 for _ in range(6)}) == 6


@pytest.mark.parametrize("features", [np.zeros((1, 1)), np.eye(2), np.ones((9, 3)), sparse.eye_array(3, 5)])
@pytest.mark.parametrize("name", ["dpal", "moon"])
def test_tiny_and_featureless_pools_run_to_their_end(features, name):
    pool = Pool(features)
    result = campaign((pool, np.arange(pool.size) % 3), [{"accuracy": 1}], STRATEGIES[name], 20)[0]
    assert sorted(result.answers.item) == [*range(pool.size)]
