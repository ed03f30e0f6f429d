"""What a comparison of defenders comes to, in words that the terminal and the report share."""

from tocsin.netsim.evaluation import Comparison, Result

FEWEST_EPISODES = 10


def setting(found: Comparison) -> str:
    network = found.network
    return (
        f"{found.mode.name or 'A mode'} on {network.name or 'a network'} "
        f"({len(network.hosts):,} nodes, {len(network.edges):,} edges, {found.actions:,} actions): "
        f"{found.episodes:,} episode{'s' * (found.episodes != 1)} with seed {found.seed}."
    )


def result_rows(found: Comparison) -> tuple[list[str], list[list[object]]]:
    gains = len(found.results) > 1
    headers = ["defender", "reward", *[f"gain on {found.baseline.name}"] * gains]
    headers += ["wins (95% interval)", "length", "steps a second"]
    return headers, [
        [
            name,
            str(result.reward),
            *[None if result is found.baseline else str(result.gain(found.baseline))] * gains,
            "{:.1%} ({:.1%} to {:.1%})".format(result.win_rate.mean, *result.win_interval),
            str(result.length),
            int(float(f"{result.steps_per_second:.2g}")),
        ]
        for name, result in found.results.items()
    ]


def ranked(found: Comparison) -> list[Result]:
    return sorted(found.results.values(), key=lambda result: -result.reward.mean)


def verdict(found: Comparison) -> str:
    best, *rest = ranked(found)
    if found.episodes < FEWEST_EPISODES:
        return "There are too few episodes to trust these figures."
    if not rest:
        low, high = best.reward_interval
        interval = f"95% interval {low:.4g} to {high:.4g}, allowing for one more extreme episode"
        return f"{best.name} earned {best.reward} an episode ({interval}). ± is one standard error."
    gain = best.gain(rest[0])
    lead = "leads" if best.gain_interval(rest[0])[0] > 0 else "cannot be told apart from"
    return (
        f"{best.name} {lead} {rest[0].name}: the gap in reward is {gain} an episode. ± is one standard error."
    )


def training_notes(found: Comparison) -> list[str]:
    return [
        f"{name} trained with a discount of {result.discount:g} (--discount). These rewards are not discounted."
        for name, result in found.results.items()
        if result.discount
    ]


def facts(found: Comparison) -> dict[str, object]:
    """The first defender's figures, and under `defenders` everyone's."""
    keys = (
        "length",
        "reward",
        "win_rate",
        "win_interval",
        "reward_interval",
        "compromised_at",
        "seconds",
        "steps_per_second",
    )
    defenders = {
        name: {key: getattr(result, key) for key in keys}
        | {"gain": result.gain(found.baseline), "gain_interval": result.gain_interval(found.baseline)}
        | ({"discount": result.discount} if result.discount else {})
        for name, result in found.results.items()
    }
    first = next(iter(defenders))
    shared = {key: getattr(found, key) for key in ("episodes", "seed", "actions", "observation_size")}
    return {
        "defender": first,
        **defenders[first],
        **shared,
        "baseline": found.baseline.name,
        "defenders": defenders,
    }
