"""A replay of an episode on its graph: one small HTML file, drawn as SVG by its own script."""

import base64
import hashlib
from collections.abc import Sequence

import numpy as np

from tocsin import __version__
from tocsin.core.files import AnyPath, write_text
from tocsin.core.jsonable import jsonable
from tocsin.core.text import printable
from tocsin.netsim.episode import Episode
from tocsin.report.graphs import Edge, Node, springs
from tocsin.report.page import TEMPLATES, templates

SCRIPT = TEMPLATES / "netsim_replay.js"


def replay_html(episodes: Sequence[Episode]) -> str:
    """The page for one or more episodes on the same network, between which the reader can switch."""
    first, script = episodes[0], SCRIPT.read_text("utf-8")
    data = {
        "names": [printable(name, one_line=True) for name in first.names],
        "positions": layout(first),
        "episodes": episodes,
    }
    return (
        templates()
        .get_template("netsim_replay.html")
        .render(
            title=f"Episode {first.number} of {first.mode or 'a mode'} on {first.network or 'a network'}",
            episodes=episodes,
            data=jsonable(data),
            script=script,
            hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            version=__version__,
        )
    )


def write_replay(episodes: Sequence[Episode], path: AnyPath) -> None:
    write_text(path, replay_html(episodes))


def layout(episode: Episode) -> list[list[float]]:
    """Where each host goes in the unit square: by the network's own positions, or else by springs."""
    if episode.positions:
        points = np.array(episode.positions)
    else:
        at = springs([Node(i) for i in range(episode.hosts)], [Edge(*edge) for edge in episode.edges])
        points = np.array([at[i] for i in range(episode.hosts)])
        points -= points.mean(axis=0)
        points = points @ np.linalg.eigh(points.T @ points)[1][:, ::-1]  # the long way lies across the page
    spans = np.ptp(points, axis=0)
    scaled = np.where(
        spans > 1e-9 * spans.max(), (points - points.min(axis=0)) / np.maximum(spans, 1e-300), 0.5
    )
    return [[round(x, 4), round(y, 4)] for x, y in scaled.tolist()]
