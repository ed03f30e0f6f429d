"""What an investment study comes to, in the sentences and tables that the terminal and the report share."""

import math
from collections.abc import Callable, Sequence

from tocsin.core.text import cell_text as text
from tocsin.invest.game import Outcome
from tocsin.invest.graph import START
from tocsin.invest.risk import Attack
from tocsin.invest.studies import BEST, RATIONAL, Investment, InvestmentStudy
from tocsin.invest.sweeps import FACTORS, Sweep, behaviour
from tocsin.report.page import Tone

Rows = tuple[list[str], list[list[object]]]
_ON_TERMINAL = 15
_UNREACHABLE_NAMED = 5
_LONGEST_PATH = 12
_TOLERABLE_PRICE = 1.05  # of bias or of anarchy; a higher one is no good result
_IMPLAUSIBLE = -100  # as the logarithm of a loss


def several(study: InvestmentStudy) -> bool:
    return len(study.scenario.defenders) > 1


def status(study: InvestmentStudy) -> str:
    if study.scored:
        return "scored"
    if several(study):
        return "equilibrium" if study.outcome.converged else "not converged"
    return "optimal" if study.outcome.converged else "not certified"


def facts(study: InvestmentStudy) -> dict[str, object]:
    outcome, graph = study.outcome, study.scenario.graph
    return {
        "status": status(study),
        **_losses(outcome),
        "undefended_loss": study.undefended_loss,
        "guarantee": study.guarantee,
        "tight_guarantee": study.tight_guarantee,
        "lower_bound": None if several(study) else outcome.stakes[0].lower_bound,
        "gap": outcome.gap,
        "rounds": outcome.rounds,
        "seconds": study.seconds,
        "investments": [
            {
                "from": each.source,
                "to": each.target,
                "amount": each.amount,
                "control": each.control,
                "edges": len(each.edges),
                "defender": each.defender,
                "kind": _kind(study, each),
            }
            for each in study.investments()
        ],
        "attacks": [
            {"asset": graph.nodes[each.asset], "loss": each.loss, "chance": each.chance}
            | {"edges": [[graph.nodes[graph.tails[e]], graph.nodes[graph.heads[e]]] for e in each.edges]}
            for each in study.attacks
        ],
        "defenders": {
            stake.defender.name: {key: getattr(stake.defender, key) for key in ("budget", "alpha", "spread")}
            | {key: getattr(stake, key) for key in ("true_loss", "perceived_loss", "gain_left")}
            for stake in outcome.stakes
        },
        "compared": {name: _losses(other) for name, other in study.others.items()},
        "price_of_anarchy": study.price_of_anarchy,
        "price_of_bias": study.price_of_bias,
        "fit": study.fit,
        "deception": (d := study.deception)
        and vars(d) | {"value": d.value, "replanned_value": d.replanned_value},
        "sweeps": {each.factor: {"values": each.values, "curves": each.curves} for each in study.sweeps},
        "unreachable": study.scenario.unreachable(),
        "notes": study.scenario.notes,
    }


def _kind(study: InvestmentStudy, investment: Investment) -> str | None:
    kinds = {study.scenario.graph.kinds[edge] for edge in investment.edges}
    return kinds.pop() or None if len(kinds) == 1 else None


def _losses(outcome: Outcome) -> dict[str, object]:
    return {
        key: getattr(outcome, key) for key in ("true_loss", "log_true_loss", "perceived_loss", "converged")
    }


def loss_text(outcome: Outcome) -> str:
    tiny = -math.inf < outcome.log_true_loss < -700
    return f"10^{outcome.log_true_loss / math.log(10):.1f}" if tiny else text(outcome.true_loss)


def share_text(share: float) -> str:
    return f"{share:.1%}" if share >= 0.001 else f"{share:.1g}"


def verdict(study: InvestmentStudy) -> tuple[str, Tone]:
    """Every step of an attack flow should be on some path. In other graphs, many are on none."""
    (said, tone), graph, lost = _verdict(study), study.scenario.graph, study.scenario.unreachable()
    if not lost:
        return said, tone
    listed = "; ".join(
        lost[:_UNREACHABLE_NAMED]
    ) + f"; and {len(lost) - _UNREACHABLE_NAMED:,} more, in the report and --json" * (
        len(lost) > _UNREACHABLE_NAMED
    )
    said += (
        f" That leaves out {len(lost):,} of {len(graph.nodes):,} nodes, which no attack reaches: {listed}."
    )
    return said, "warning" if tone == "good" and START in graph.nodes else tone


def _verdict(study: InvestmentStudy) -> tuple[str, Tone]:
    outcome, budget = study.outcome, text(float(study.scenario.budget))
    cut = f"the expected loss from {text(study.undefended_loss)} to {loss_text(outcome)}"
    if study.scored:
        best = study.others[BEST]
        plan = f"This allocation cuts {cut}. A rational plan for the budget of {budget}"
        if (ratio := outcome.over(best)) < 1.001:
            return f"{plan} does no better.", "good"
        return f"{plan} gets {loss_text(best)}, which is {text(ratio)} times less.", "warning"
    if not outcome.converged:
        left = share_text(max(stake.gain_left for stake in outcome.stakes))
        fault = f"The game did not converge by round {outcome.rounds}"
        return (
            f"{fault if several(study) else 'The solver stopped short'}: a defender may still cut its "
            f"perceived loss by up to {left}. The last spending cuts {cut}."
        ), "bad"
    if not outcome.spending.any():
        why = (
            "Spending cannot hinder the likeliest attacks" if study.scenario.budget else "There is no budget"
        )
        return f"{why}, so the expected loss stays at {loss_text(outcome)}.", "warning"
    wasteful = max(study.price_of_bias or 1, study.price_of_anarchy or 1) > _TOLERABLE_PRICE
    tone: Tone = "warning" if wasteful else "good"
    if several(study):
        alone = "No defender can gain a millionth of its loss by moving alone."
        return f"In equilibrium, a total budget of {budget} cuts {cut}. {alone}", tone
    (stake,) = outcome.stakes
    biased = behaviour(study.scenario) != RATIONAL or stake.defender.view or study.scenario.attacker
    exact = not biased and abs(stake.log_true_loss - stake.log_perceived_loss) < 1e-9
    best_at = "the loss" if exact else "the loss that the defender perceives"
    return f"A budget of {budget} cuts {cut}. No other allocation cuts {best_at} by a millionth more.", tone


def findings(study: InvestmentStudy) -> list[str]:
    lines = []
    if -math.inf < study.outcome.log_true_loss < _IMPLAUSIBLE:
        lines.append(
            "So small a loss suggests that the budget and the sensitivities are in different units: "
            "at a sensitivity of 1, each unit spent divides a chance by 2.7."
        )
    if study.price_of_bias is not None and behaviour(study.scenario) != RATIONAL:
        lines.append(
            f"The loss seems to be {text(study.outcome.perceived_loss)}. Rational spending would leave "
            f"{loss_text(study.others[RATIONAL])}: the price of bias is {text(study.price_of_bias)}."
        )
    if study.price_of_anarchy is not None:
        lines.append(
            f"The price of anarchy, this loss over a central planner's, is {text(study.price_of_anarchy)}."
        )
    if study.scenario.graph.joins.any():
        lines.append(
            "With AND steps, the true loss is that of the best attacks found. No attacker can cause more than "
            f"{text(study.tight_guarantee)}, or {text(study.guarantee)} if every AND is really an OR."
        )
    if fit := study.fit:
        lines.append(
            f"The spending looks like that of alpha {fit.alpha:.2f} with a floor of {fit.spread:.3g}, "
            f"and is {fit.misfit:.1%} of the budget away from it."
        )
        if fit.alpha_range[1] - fit.alpha_range[0] > 0.15:
            lines.append(
                "This graph cannot settle that: alphas from {:.2f} to {:.2f}, with floors from {:.3g} to {:.3g}, "
                "fit as well.".format(*fit.alpha_range, *fit.spread_range)
            )
    if found := study.deception:
        lines += [
            f"The deception is worth {text(found.value)}: the loss is {text(found.deceived)} with it, "
            f"and {text(found.without)} without.",
            f"Spending that counts on the deception loses {text(found.replanned)}, "
            f"or {text(found.exposed)} if the attacker sees through it.",
        ]
    return lines


def funding_rows(study: InvestmentStudy, investments: Sequence[Investment]) -> Rows:
    """A shared control shows the chances of the likeliest edge that it covers."""
    graph, spending = study.scenario.graph, study.outcome.spending
    after, total, who = graph.chances(spending), spending.sum(), several(study)
    rows: list[list[object]] = []
    for rank, each in enumerate(investments, 1):
        edge = max(each.edges, key=after.__getitem__)
        name = each.control + f" ({len(each.edges)} edges)" * (len(each.edges) > 1)
        name += f" [{kind}]" if (kind := _kind(study, each)) and kind not in name else ""
        chances = (graph.probability[edge], after[edge])
        rows.append([rank, name, *[each.defender] * who, each.amount, f"{each.amount / total:.1%}", *chances])
    return ["rank", "fund", *["by"] * who, "amount", "share", "chance before", "after"], rows


def attack_rows(study: InvestmentStudy, most: int) -> Rows:
    labels = study.scenario.graph.labels
    return ["asset", "loss", "chance", "expected loss", "likeliest attack"], [
        [labels[each.asset], each.loss, each.chance, each.loss * each.chance, _path_text(study, each)]
        for each in study.attacks[:most]
    ]


def _path_text(study: InvestmentStudy, attack: Attack) -> str:
    graph, edges = study.scenario.graph, list(attack.edges)
    if not edges:
        return "the attacker starts here" if attack.chance else "the attacker sees no way"
    chain = (graph.heads[edges[:-1]] == graph.tails[edges[1:]]).all()
    nodes = [graph.tails[edges[0]], *graph.heads[edges]] if chain else list(dict.fromkeys(graph.heads[edges]))
    names = [graph.labels[node] for node in nodes]
    if len(names) > _LONGEST_PATH:
        names = [*names[:5], f"({len(names) - 10} more)", *names[-5:]]
    return " -> ".join(names) if chain else "all of: " + "; ".join(names)


def defender_rows(study: InvestmentStudy) -> Rows:
    return ["defender", "budget", "alpha", "true loss", "perceived loss", "gain left"], [
        [own.name, own.budget, own.alpha, stake.true_loss, stake.perceived_loss, share_text(stake.gain_left)]
        for stake in study.outcome.stakes
        for own in [stake.defender]
    ]


def compared(study: InvestmentStudy) -> dict[str, Outcome]:
    return {"as given": study.outcome} | {k: v for k, v in study.others.items() if v is not study.outcome}


def comparison_rows(study: InvestmentStudy) -> Rows:
    return ["arrangement", "true loss", "converged"], [
        [name, loss_text(outcome), outcome.converged] for name, outcome in compared(study).items()
    ]


def sweep_rows(sweep: Sweep) -> Rows:
    columns: dict[str, Sequence[object]] = {FACTORS[sweep.factor]: sweep.values}
    for name, curve in sweep.curves.items():
        points = zip(curve.true_loss, curve.converged, strict=True)
        columns[name] = [text(loss) + " (not converged)" * (not converged) for loss, converged in points]
        if curve.favoured:
            columns[f"{name}: share there"] = [f"{share:.0%}" for share in curve.favoured]
    return list(columns), [list(row) for row in zip(*columns.values(), strict=True)]


def blocks(study: InvestmentStudy, table: Callable[..., str], *, sweeps: bool) -> list[str]:
    """The summary for a terminal, where `table` lays out headers and rows."""
    found, investments = ["\n".join([verdict(study)[0], *findings(study)])], study.investments()
    if investments:
        rest = len(investments) - _ON_TERMINAL
        more = f"\nand {rest:,} more; write them all with --out" * (rest > 0)
        found.append(table(*funding_rows(study, investments[:_ON_TERMINAL])) + more)
    headers, rows = attack_rows(study, 5)
    columns = 4 if study.scenario.graph.joins.any() else 5  # an attack with AND steps fits on no line
    found.append(table(headers[:columns], [row[:columns] for row in rows]))
    if several(study):
        found += [table(*defender_rows(study)), table(*comparison_rows(study))]
    found += [f"True loss, by {each.factor}:\n{table(*sweep_rows(each))}" for each in study.sweeps if sweeps]
    return found + ["\n".join(f"Note: {note}" for note in study.scenario.notes)] * bool(study.scenario.notes)
