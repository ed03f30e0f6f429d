"""A saved episode of the network simulator, as a table of steps."""

from pathlib import Path

import polars as pl

from tocsin.console.examine.subjects import STEP_SCHEMA, Subject
from tocsin.netsim.episode import load_episode
from tocsin.stopping.policy import to_log_odds

_ENDINGS = {"won": "blue wins", "lost": "blue loses", "unfinished": "the recording stops here"}


def network_episode(path: Path) -> Subject:
    """A step is what blue saw, and its answer. The share of hosts seen to be compromised stands for the belief."""
    episode, rows = load_episode(path), []
    names, hosts = episode.names, episode.hosts
    for step, (frame, after) in enumerate(zip(episode.frames, [*episode.frames[1:], None], strict=True)):
        seen = sum(node < hosts for node in frame.seen)
        story = [f"{seen} of {hosts} hosts seen compromised"]
        story += [f"{names[node]} taken" for node in frame.seen if node >= hosts]
        story += [f"{each.kind} on {names[each.target]}" for each in frame.attacks if each.detected]
        if after is None:
            story.append(_ENDINGS[episode.outcome])
        elif after.blue is None:
            story.append("red wins before blue's answer takes effect")
        action = after and after.blue and after.blue + ("" if after.node is None else f" {names[after.node]}")
        truth = any(node < hosts for node in frame.compromised)
        rows.append(
            (
                f"t = {step}",
                None,
                "; ".join(story),
                None,
                float(to_log_odds(seen / hosts)),
                None,
                action,
                truth,
            )
        )
    table = pl.DataFrame(rows, STEP_SCHEMA, orient="row")
    return lambda _: table
