"""The exact attacks, against brute force and an independent MILP."""

import itertools

import lightgbm
import numpy as np
import pytest
import xgboost
from scipy.optimize import Bounds, LinearConstraint, milp
from sklearn import ensemble, preprocessing
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from tocsin.harden import Constraints, Dataset, audit
from tocsin.harden.example import synthetic_files

pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")


def forest():
    return ensemble.RandomForestClassifier(6, max_depth=4, random_state=0)  # an even number, so votes tie


def boosting(**more):
    return ensemble.GradientBoostingClassifier(n_estimators=12, learning_rate=0.4, random_state=0, **more)


def light(**more):
    return lightgbm.LGBMClassifier(n_estimators=10, min_child_samples=3, verbose=-1, n_jobs=1, **more)


TREES = {
    "tree": lambda: DecisionTreeClassifier(random_state=0),
    "forest": forest,
    "tied votes": lambda: ensemble.ExtraTreesClassifier(4, random_state=0),
    "boosting": boosting,
    "histogram": lambda: ensemble.HistGradientBoostingClassifier(max_iter=10, min_samples_leaf=3),
    "xgboost": lambda: xgboost.XGBClassifier(n_estimators=10, max_depth=3, n_jobs=1),
    "dart": lambda: xgboost.XGBClassifier(
        booster="dart", rate_drop=0.3, n_estimators=6, max_depth=3, n_jobs=1
    ),
    "lightgbm": light,
    "scaled": lambda: make_pipeline(preprocessing.StandardScaler(), SelectKBest(k=5), boosting()),
    "scaled xgboost": lambda: make_pipeline(preprocessing.RobustScaler(), TREES["xgboost"]()),
    "columns": lambda: make_pipeline(
        make_column_transformer((preprocessing.MinMaxScaler(), [3, 1]), remainder="passthrough"), forest()
    ),
}
LINEAR = {
    "logistic": lambda: make_pipeline(preprocessing.StandardScaler(), LogisticRegression()),
    "ridge": lambda: make_pipeline(PCA(5), RidgeClassifier()),
    "svm": LinearSVC,
    "bayes": lambda: make_pipeline(preprocessing.MinMaxScaler(), MultinomialNB()),
}
GRID = np.array([[*n, *hot] for n in itertools.product(range(5), repeat=4) for hot in np.eye(3)])


def grid_problem(seed, classes=2):
    """Four whole features and a one-hot group, so that every possible row can be listed."""
    rng = np.random.default_rng(seed)
    x = GRID[rng.choice(len(GRID), 150)]
    score = x @ rng.normal(size=7) + np.sin(x[:, 0] * x[:, 1]) + rng.normal(size=len(x))
    y = np.searchsorted(np.quantile(score, np.arange(1, classes) / classes), score)
    prices, kinds = (
        rng.uniform(0.2, 3, 7),
        rng.choice(["", "", "", "frozen", "increase_only", "decrease_only"], 7),
    )
    kinds[0] = ""
    rules = {str(f): {"unit_price": prices[f], **({kinds[f]: True} if kinds[f] else {})} for f in range(7)}
    return x, y, prices, kinds, Constraints(default={"integer": True}, features=rules, one_hot=[[4, 5, 6]])


def allowed(row, kinds):
    up, down = np.isin(kinds, ["", "increase_only"]), np.isin(kinds, ["", "decrease_only"])
    return ((up | (row >= GRID)) & (down | (row <= GRID))).all(axis=1)


@pytest.mark.parametrize(("seed", "classes"), [(0, 2), (1, 2), (2, 2), (3, 3)])
@pytest.mark.parametrize("kind", [*TREES, *LINEAR])
def test_costs_agree_with_brute_force_under_constraints(kind, seed, classes):
    x, y, prices, kinds, constraints = grid_problem(seed, classes)
    model = (TREES | LINEAR)[kind]().fit(x, y)
    result = audit(model, Dataset.from_arrays(x, y), constraints, limit=15)
    assert result.method == ("knapsack" if kind in LINEAR else "branch and bound")
    passes = model.predict(GRID) != 1
    for evasion in result.evasions:
        options = GRID[passes & allowed(x[evasion.row], kinds)]
        assert evasion.features in options.tolist()
        assert evasion.cost == pytest.approx((np.abs(options - x[evasion.row]) @ prices).min())
        assert evasion.optimal
    for held in result.held:
        assert held.proved
        assert not (passes & allowed(x[held.row], kinds)).any()
    assert len(result.costs) == min(15, ((model.predict(x) == 1) & (y == 1)).sum())


def real_problem(seed, rows=120, width=3):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, width)) * 10.0 ** rng.integers(-3, 6, width)
    unit = x / x.std(axis=0)
    return x, (unit.sum(axis=1) + unit[:, 0] * unit[:, 1] + rng.normal(size=rows) > 0).astype(int)


@pytest.mark.parametrize("seed", range(6))
def test_real_features_agree_with_brute_force_over_the_cuts(seed):
    x, y = real_problem(seed)
    model = (forest() if seed % 2 else boosting()).fit(x, y)
    trees, span = [each.tree_ for each in np.ravel(model.estimators_)], np.ptp(x, axis=0)
    cuts = [np.unique(np.concatenate([t.threshold[t.feature == f] for t in trees])) for f in range(3)]
    result = audit(model, Dataset.from_arrays(x, y), limit=4)
    assert len(result.evasions) == 4
    for evasion in result.evasions:
        row = x[evasion.row]
        values = [[row[f], *(cuts[f] + np.sign(cuts[f] - row[f]) * 2e-7 * span[f])] for f in range(3)]
        options = np.array(list(itertools.product(*values)))
        least = (np.abs(options - row) / span).sum(axis=1)[model.predict(options) == 0].min()
        assert evasion.cost == pytest.approx(least, abs=2e-6)


@pytest.mark.parametrize("kind", ["boosting", "xgboost", "lightgbm", "scaled xgboost"])
def test_evasions_survive_a_cast_to_float32(kind):
    x, y = real_problem(1, 300, 5)
    model = TREES[kind]().fit(x, y)
    evasions = np.array([each.features for each in audit(model, Dataset.from_arrays(x, y)).evasions])
    assert len(evasions) > 50
    assert not model.predict(evasions).any()
    assert not model.predict(evasions.astype(np.float32).astype(np.float64)).any()
    assert ((evasions >= x.min(axis=0)) & (evasions <= x.max(axis=0))).all()


@pytest.mark.parametrize("seed", range(3))
def test_linear_costs_agree_with_a_milp(seed):
    frame = synthetic_files(300, np.random.default_rng(seed))
    x, y = frame[:, :8].to_numpy().astype(float), frame["malicious"].to_numpy()
    model, span = RidgeClassifier().fit(x, y), np.ptp(x, axis=0)
    whole = Constraints(features={f: {"integer": True} for f in range(2, 8)})
    weights = model.coef_.ravel()
    for evasion in audit(model, Dataset.from_arrays(x, y), whole, limit=6).evasions:
        row = x[evasion.row]
        room = np.where(weights > 0, row - x.min(axis=0), x.max(axis=0) - row)
        enough = LinearConstraint(1e3 * np.abs(weights), 1e3 * model.decision_function([row])[0])
        best = milp(
            1 / span,
            constraints=enough,
            integrality=np.arange(8) > 1,
            bounds=Bounds(0, room),
            options={"mip_rel_gap": 0},
        )
        assert evasion.cost == pytest.approx(best.fun, abs=1e-5)


@pytest.mark.parametrize("imputed", [False, True])
@pytest.mark.parametrize("kind", ["forest", "histogram", "xgboost", "lightgbm"])
def test_missing_values_stay_missing(kind, imputed):
    x, y, *_ = grid_problem(5)
    x[::3, 2] = np.nan
    model = (make_pipeline(SimpleImputer(), TREES[kind]()) if imputed else TREES[kind]()).fit(x, y)
    rules = Constraints(default={"integer": True, "unit_price": 1}, one_hot=[[4, 5, 6]])
    result, gapped = audit(model, Dataset.from_arrays(x, y), rules), GRID.copy()
    gapped[:, 2] = np.nan
    options = gapped[model.predict(gapped) == 0]
    with_gaps = [each for each in result.evasions if each.row % 3 == 0]
    assert with_gaps
    for evasion in with_gaps:
        assert np.isnan(evasion.features[2])
        assert evasion.cost == np.nansum(np.abs(options - x[evasion.row]), axis=1).min()


def test_too_little_effort_gives_true_bounds():
    x, y = real_problem(2, 400, 8)
    model, data = ensemble.RandomForestClassifier(20, random_state=0).fit(x, y), Dataset.from_arrays(x, y)
    exact, rushed = (audit(model, data, limit=10, effort=effort) for effort in (5, 2e-5))
    assert all(each.optimal for each in exact.evasions)
    assert not all(each.optimal for each in rushed.evasions)
    assert (rushed.bounds <= exact.costs + 1e-9).all()
    assert (rushed.costs >= exact.costs - 1e-9).all()


@pytest.mark.parametrize("model", [KNeighborsClassifier(), SVC(), make_pipeline(PCA(4), forest())], ids=str)
def test_other_models_are_searched_by_queries(model):
    x, y, prices, kinds, constraints = grid_problem(0)
    result = audit(model.fit(x, y), Dataset.from_arrays(x, y), constraints, limit=6, effort=0.3)
    passes, ratios = model.predict(GRID) == 0, []
    assert result.method == "queries"
    for evasion in result.evasions:
        options = GRID[passes & allowed(x[evasion.row], kinds)]
        assert evasion.features in options.tolist()
        assert not evasion.optimal
        ratios.append(evasion.cost / (np.abs(options - x[evasion.row]) @ prices).min())
    assert np.median(ratios) < 1.1
    assert not any(held.proved for held in result.held)
