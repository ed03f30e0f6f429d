"""How long the next item takes, over HTTP, with 100,000 items and 20 analysts at once.

python benchmarks/triage/desk.py [SECONDS]    (with scikit-activeml installed, its query is timed too)
"""

import asyncio
import json
import random
import re
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import polars as pl

from tocsin.cli.output import table
from tocsin.console.tokens import digest, new_token
from tocsin.triage import Answers, Learner, Pool
from tocsin.triage.desk import create_project

ITEMS, FEATURES, ANALYSTS, CLASSES = 100_000, 50, 20, "abcde"


async def analyst(port, token, truth, pause, until, waits):
    """A bare client, since a library's would take more of the machine than the server does."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)

    async def post(path, body):
        started, text = time.perf_counter(), json.dumps(body)
        head = f"POST /api/{path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n"
        writer.write(
            f"{head}Content-Type: application/json\r\nContent-Length: {len(text)}\r\n\r\n{text}".encode()
        )
        headers = await reader.readuntil(b"\r\n\r\n")
        reply = await reader.readexactly(int(re.search(rb"content-length: (\d+)", headers)[1]))
        assert headers.startswith(b"HTTP/1.1 200"), reply
        waits[path].append(1000 * (time.perf_counter() - started))
        return json.loads(reply)

    while time.perf_counter() < until:
        task = (await post("next", {}))["task"]
        await asyncio.sleep(pause * 2 * random.random())
        label = CLASSES[truth[task["item"]]] if random.random() < 0.8 else random.choice(CLASSES)
        await post("answers", {"lease": task["lease"], "label": label})
    writer.close()


async def shift(port, tokens, truth, pause, seconds):
    waits, until = {"next": [], "answers": []}, time.perf_counter() + seconds
    await asyncio.gather(*(analyst(port, token, truth, pause, until, waits) for token in tokens))
    figures = [*np.percentile(waits["next"], [50, 95, 99]), np.percentile(waits["answers"], 95)]
    return [pause, len(waits["answers"]) / seconds, *map(float, figures)]


def planning(features, truth):
    """CPU time to retrain on 500 answers and choose 20 items, which a desk does behind its requests."""

    def timed(work):
        work()
        started = time.process_time()
        work()
        return f"{1000 * (time.process_time() - started):.0f} ms"

    learner, known = Learner(Pool(features), len(CLASSES), np.ones(ANALYSTS)), np.arange(500)

    def ours():
        learner.update(Answers(known, known % ANALYSTS, truth[known]))
        plan = learner.plan()
        return [plan.take(np.ones(ANALYSTS, bool)) for _ in range(20)]

    print(f"DPAL retrains and chooses 20 pairs in {timed(ours)}.")
    if find_spec("skactiveml"):
        from skactiveml.classifier import SklearnClassifier
        from skactiveml.pool import UncertaintySampling
        from sklearn.linear_model import LogisticRegression

        labels = np.where(np.arange(ITEMS) < 500, truth, np.nan)
        model = SklearnClassifier(LogisticRegression(), classes=range(len(CLASSES)))
        theirs = timed(lambda: UncertaintySampling().query(features, labels, model, batch_size=20))
        print(f"scikit-activeml retrains and chooses 20 items by uncertainty in {theirs}.")


def main(seconds=10):
    rng = np.random.default_rng(0)
    truth = rng.integers(len(CLASSES), size=ITEMS)
    features = (
        rng.normal(size=(ITEMS, FEATURES)) + rng.normal(0, 0.4, (len(CLASSES), FEATURES))[truth]
    ).round(3)
    tokens = [new_token() for _ in range(ANALYSTS)]
    with tempfile.TemporaryDirectory() as folder:
        path, started = Path(folder) / "project", time.perf_counter()
        with create_project(path, pl.DataFrame(features), CLASSES) as project:
            for number, token in enumerate(tokens):
                project.set_digest(project.add(f"analyst-{number}", 1 + number % 3).name, digest(token))
        made = time.perf_counter()
        command = [sys.executable, "-m", "tocsin", "triage", "serve", path, "--port", "0"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                port = int(re.search(r":(\d+)/", server.stdout.readline())[1])
                print(f"Made in {made - started:.1f} s; serving after {time.perf_counter() - made:.1f} s.")
                rows = [asyncio.run(shift(port, tokens, truth, pause, float(seconds))) for pause in (0.5, 0)]
            finally:
                server.terminate()
    print(
        table(["seconds an item", "answers a second", "next: median ms", "95%", "99%", "answer: 95%"], rows)
    )
    planning(features, truth)


if __name__ == "__main__":
    main(*sys.argv[1:])
