"""How long the console's calls take on a watcher's state that is as full as it can get.

python benchmarks/live/console.py
"""

import statistics
import tempfile
import threading
from pathlib import Path

import httpx

from tocsin.console import server, tokens
from tocsin.console.app import console
from tocsin.core.examples import EXAMPLES
from tocsin.respond.live import State, watch
from tocsin.respond.live.state.ledger import MOST_KEPT

CALLS = {
    "health and counts": "summary?",
    "a page of the queue": "incidents?",
    "one incident": "incident?id=2&",
    "a page of decisions": "decisions?",
    "a page of blocks": "blocks?",
    "a search of the queue": "incidents?search=198.51.100.8&",
}


def fill(folder, size):
    """Copy a replay's incidents up to this number, each with a decision and a block, and mark one in a hundred."""
    watch("builtin", EXAMPLES / "watch" / "synthetic-auth.log", replay=True, state=folder)
    with State(folder) as state:
        (first,) = state.db.execute("SELECT max(id) + 1 FROM decision").fetchone()
        ids = f"WITH RECURSIVE n(k) AS (SELECT {first} UNION ALL SELECT k + 1 FROM n WHERE k < {size})"
        state.db.executescript(
            f"""{ids} INSERT INTO incident SELECT k, opened, alarmed, on_ladder, json_set(body, '$.incident.id', k),
                urgent, weight + k % 97 FROM n JOIN incident ON id = k % 10 + 1;
            {ids} INSERT INTO decision SELECT k, seconds, k, json_set(body, '$.incident', k, '$.id', k),
                iif(k % 100, NULL, 'true') FROM n JOIN decision ON id = k % 10 + 1;
            {ids} INSERT INTO block SELECT printf('10.%d.%d.%d', k >> 16, k >> 8 & 255, k & 255),
                'block', k, 4e9, 'nftables' FROM n"""
        )


def measure(size):
    token = tokens.new_token()
    with tempfile.TemporaryDirectory() as folder, console(folder, token) as app, server.listen() as listener:
        fill(Path(folder), size)
        running = server.make_server(app)
        (thread := threading.Thread(target=running.run, args=([listener],))).start()
        headers, medians = {"Authorization": f"Bearer {token}"}, []
        with httpx.Client(
            base_url=server.url_of(listener), headers=headers, trust_env=False, timeout=60
        ) as client:
            for call in CALLS.values():
                replies = [client.get(f"api/watcher/{call}path=watch.sqlite") for _ in range(5)]
                medians.append(
                    statistics.median(own.raise_for_status().elapsed.total_seconds() for own in replies)
                )
        running.should_exit = True
        thread.join()
    return medians


if __name__ == "__main__":
    print(f"| call | 1,000 incidents | {MOST_KEPT:,} |\n|---|---|---|")
    for name, *seconds in zip(CALLS, measure(1000), measure(MOST_KEPT), strict=True):
        print(f"| {name} | {' | '.join(f'{1000 * own:.0f} ms' for own in seconds)} |")
