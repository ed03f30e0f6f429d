"""System identification: counts from the twin's traces, and the model that they give.

Flows of one kind share their counts. A kind is the target's weakness and service, and whether the source is outside.
Each estimate is drawn a little towards the one that pools all levels, and that towards the one that pools all kinds.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tocsin.core.arrays import Floats, Ints
from tocsin.twin.loop import site as s
from tocsin.twin.loop.games import Games
from tocsin.twin.loop.messages import Report
from tocsin.twin.loop.sensors import SYMBOLS
from tocsin.twin.loop.site import Site

_L, _LURES, _ROLES = len(s.LEVELS), 3, 3
_CELLS = _L, s.KINDS, 3, 4  # level, kind, condition, mode
SHAPES = {
    "turns": (_L, _ROLES, 2),  # chances to act, and those taken
    "choices": (
        _L,
        2,
        4,
        4,
        _LURES,
    ),  # by the number of flows on offer of each lure, up to 3, the lure chosen
    "attempts": (*_CELLS, 4),  # their summed ease, successes, failures, and those given up
    "symbols": (*_CELLS, 2, SYMBOLS),  # by whether it worked
    "service": (s.KINDS, 4, 2),  # by condition, steps and failed requests
    "effects": (
        len(s.ACTIONS),
        2,
        2,
    ),  # of hosts that were held, or had a known credential: all, and those freed
}
_PULL = 1.0  # a pooled estimate counts as this many observations


class Model(NamedTuple):
    """Chances. A search succeeds with `succeeds` times its target's vulnerability."""

    acts: Floats  # by level and role
    appetites: Floats  # by level and lure: weights in the choice of a flow
    succeeds: Floats  # by level, kind, condition and mode
    quits: Floats  # the same, after a failure
    shows: Floats  # the same, by whether it worked, and by symbol
    fails: Floats  # mean failed requests in a step, by kind and condition
    frees: Floats  # by action: that it evicts the intruder, and that it revokes its credential


@dataclass(frozen=True, eq=False)
class Counts:
    """All that identification needs of any number of traces."""

    tables: dict[str, Floats] = field(default_factory=lambda: {k: np.zeros(v) for k, v in SHAPES.items()})

    def add(self, site: Site, before: Games, g: int, report: Report, symbols: Ints) -> None:
        """Count a step of game g. `before` has its actions carried out, and the truth as it was until then."""
        tables, wiring, level = self.tables, site.flows, before.levels[g]
        condition, hosts = before.flows["condition"][g], before.hosts[g, :-1]
        tried, scripts = np.flatnonzero(report.modes), np.flatnonzero(report.roles >= 0)
        by = np.minimum(wiring.source[tried], len(hosts))
        np.add.at(tables["turns"][level], report.roles[scripts], np.c_[scripts >= 0, np.isin(scripts, by)])
        for flow, script in zip(tried, by, strict=True):
            mode, worked = report.modes[flow], report.worked[flow]
            ease, given_up = (
                wiring.ease[flow] if mode == s.SEARCH else 1,
                not worked and report.aims[script] < 0,
            )
            cell = level, wiring.kind[flow], condition[flow] % s.ROTATED, mode
            tables["attempts"][cell] += ease, worked, not worked, given_up
            if report.options[script].any():
                tables["choices"][(level, *np.minimum(report.options[script], 3), wiring.lure[flow])] += 1
        cells = wiring.kind, condition % s.ROTATED, report.modes, report.worked.astype(int), symbols
        np.add.at(tables["symbols"][level], cells, 1)
        np.add.at(tables["service"], (wiring.kind, condition), np.c_[condition >= 0, report.failed])
        was, now = np.c_[hosts["held"], hosts["known"]], np.c_[report.held[0], report.known[0]]
        np.add.at(tables["effects"], hosts["action"], np.stack([was, was & ~now], axis=-1))

    def model(self) -> Model:
        turns, choices, attempts, symbols, service, effects = (self.tables[name] for name in SHAPES)
        symbols = symbols.copy()
        symbols[:, :, :, s.IDLE] = symbols[:, :, :, s.IDLE].sum(axis=0)  # clients are the same at every level
        return Model(
            _ratio(turns[..., 1], turns[..., 0], 0.5, 0),
            np.array([_appetites(each) for each in choices]),
            _ratio(attempts[..., 1], attempts[..., 0], 0.0, 0, 1),
            _ratio(attempts[..., 3], attempts[..., 2], 0.5, 0, 1),
            _ratio(symbols, symbols.sum(axis=-1, keepdims=True), 1 / SYMBOLS, 0, 1),
            _ratio(service[..., 1], service[..., 0], 0.0, 0),
            np.asarray(effects[..., 1] / np.maximum(effects[..., 0], 1)),
        )


def _ratio(top: Floats, bottom: Floats, guess: float | Floats, *axes: int) -> Floats:
    """`top` over `bottom`, drawn towards the ratio that pools the first of `axes`, and so on down to a guess."""
    if axes:
        guess = _ratio(top.sum(axes[0], keepdims=True), bottom.sum(axes[0], keepdims=True), guess, *axes[1:])
    return np.asarray((top + _PULL * guess) / (bottom + _PULL))


def _appetites(choices: Floats) -> Floats:
    """The weights under which these choices are likeliest, by the usual iteration for Luce's model."""
    offers, chosen = np.indices(choices.shape[:-1]).reshape(_LURES, -1).T[1:], choices.reshape(-1, _LURES)[1:]
    weights = np.ones(_LURES)
    for _ in range(30):
        weights = (chosen.sum(axis=0) + _PULL) / (chosen.sum(axis=1) / (offers @ weights) @ offers + _PULL)
    return weights
