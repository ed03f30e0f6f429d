"""`tocsin simulate`: compare defenders on a simulated network."""

from pathlib import Path
from typing import Annotated

import typer

from tocsin.cli.options import Json, Ray, Report


def command(
    mode: Annotated[
        str,
        typer.Option(metavar="FILE", help="A game mode, ours or Yawning Titan's, or the name of an example."),
    ] = "standard",
    network: Annotated[
        str,
        typer.Option(
            metavar="FILE", help="A network file, GraphML, an example, or a recipe such as mesh:50,0.1."
        ),
    ] = "office",
    defender: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="random, idle, heuristic, rollout, ppo, or a saved defender. Repeat it, or use commas, to compare. "
            "[default: random,idle,heuristic]",
        ),
    ] = None,
    episodes: Annotated[int, typer.Option(help="Episodes for each defender.")] = 1000,
    seed: Annotated[
        int | None,
        typer.Option(min=0, help="The same seed gives the same result. [default: the mode's, or 0]"),
    ] = None,
    report: Report = None,
    replay: Annotated[
        Path | None,
        typer.Option(metavar="HTML", help="Write a replay of one episode, as each defender played it."),
    ] = None,
    save_episode: Annotated[
        Path | None, typer.Option(metavar="JSON", help="Store that episode, as the first defender played it.")
    ] = None,
    episode: Annotated[
        int, typer.Option(min=0, max=10**9, help="Which episode to replay or store, from 0.")
    ] = 0,
    train_steps: Annotated[int, typer.Option(min=1, help="How long PPO trains.")] = 300_000,
    discount: Annotated[
        float | None,
        typer.Option(help="The discount that PPO trains with. [default: 0.7, or 0.95 if rewards come late]"),
    ] = None,
    save_defender: Annotated[
        Path | None, typer.Option(metavar="JSON", help="Store what PPO learned.")
    ] = None,
    reward: Annotated[
        str | None,
        typer.Option(metavar="FILE.py:NAME", help="Run this file, and use its function as the reward."),
    ] = None,
    sine_wave: Annotated[bool, typer.Option("--sine-wave", help="Let red attack in waves.")] = False,
    mode_name: Annotated[
        str | None, typer.Option(help="Which mode, if the file is a database of several.")
    ] = None,
    network_name: Annotated[str | None, typer.Option(help="Which network, likewise.")] = None,
    batch_size: Annotated[
        int | None, typer.Option(min=1, help="Games played together. No result changes.")
    ] = None,
    ray: Ray = None,
    as_json: Json = False,
) -> None:
    """Compare defenders on a simulated network, in Yawning Titan's game.

    Example: tocsin simulate --mode standard --network office --defender random,heuristic
    """
    from tocsin.cli.destinations import destinations
    from tocsin.cli.output import emit, table
    from tocsin.core.errors import TocsinError
    from tocsin.core.system.plugins import load_callable
    from tocsin.netsim.episode import check_recordable, record_episode
    from tocsin.netsim.evaluation import compare
    from tocsin.netsim.files.modes import load_mode
    from tocsin.netsim.files.networks import load_network
    from tocsin.netsim.learned import PpoDefender
    from tocsin.report.netsim.summary import facts, result_rows, setting, training_notes, verdict

    names = [name.strip() for given in defender or ["random,idle,heuristic"] for name in given.split(",")]
    outputs = destinations(
        [report, replay, save_episode, save_defender],
        [mode, network, *names, reward and reward.rpartition(":")[0]],
    )
    if save_defender and "ppo" not in names:
        raise TocsinError("--save-defender stores what PPO learns; add --defender ppo")
    rules = load_mode(mode, mode_name)
    game = rules.with_sine_wave() if sine_wave else rules, load_network(network, network_name)
    if replay or save_episode:
        check_recordable(game[1])
    own = load_callable(reward, "--reward") if reward else None
    found = compare(
        *game,
        names,
        episodes,
        seed=seed,
        reward=own,
        batch_size=batch_size,
        training_steps=train_steps,
        discount=discount,
        lean=not (replay or save_episode),
    )
    if save_defender and isinstance(learned := found.results["ppo"].defender, PpoDefender):
        learned.save(save_defender)
    recorded = [
        record_episode(*game, found.results[name].defender, episode, seed=found.seed, reward=own, name=name)
        for name in (names if replay else names[:1] if save_episode else [])
    ]
    if save_episode:
        recorded[0].save(save_episode)
    if replay:
        from tocsin.report.netsim.replay import write_replay

        write_replay(recorded, replay)
    if report:
        from tocsin.report.netsim.page import comparison_page

        comparison_page(found).write(report)
    lines = [setting(found), "", table(*result_rows(found)), "", verdict(found), *training_notes(found)]
    emit(facts(found), as_json, "\n".join([*lines, *(f"Wrote {path}" for path in outputs)]))
