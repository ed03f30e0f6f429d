"""Record an undefended twin, as logs and incidents that `learn` reads like any others."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from tocsin.core.files import AnyPath, atomic_write, filling
from tocsin.core.tables import write_csv
from tocsin.logs import LogReader, ReadOptions, merge_by_time, no_events
from tocsin.respond import Window
from tocsin.twin.jobs import GATEWAY_LOG, LOGS, SENSOR_PERIOD, Job, Trace
from tocsin.twin.launch import run
from tocsin.twin.plan import Plan, make_plan
from tocsin.twin.scenario import AnyScenario, load_scenario

INCIDENTS, POLICY = "incidents.csv", "policy.json"


@dataclass(frozen=True)
class Recording:
    """What a twin logged while it acted out a plan."""

    plan: Plan
    trace: Trace
    events: pl.DataFrame
    incidents: list[Window]

    @classmethod
    def of(cls, plan: Plan, trace: Trace) -> "Recording":
        logs = [[LogReader(name, ReadOptions(tz="UTC")).feed(data)] for name, data in trace.logs.items()]
        events = pl.concat([no_events(), *merge_by_time(logs)])
        last = dict(events.group_by("source").agg(pl.col("time").max().dt.epoch("s") + 1).rows())
        incidents = [
            Window(
                int(each.start),
                max(last.get(each.address, 0), each.start + SENSOR_PERIOD),
                source=each.address,
            )
            for each in plan.intruders
        ]
        return cls(plan, trace, events, incidents)

    def save(self, folder: AnyPath) -> list[Path]:
        """Write the three logs and the incidents file, and return their paths."""
        paths = [Path(folder, name) for name in (*LOGS, INCIDENTS)]
        for path in paths[:-1]:
            with atomic_write(path) as file:
                file.write(self.trace.logs[path.name])
        columns = dict.fromkeys(("start", "end", "kind", "source"), pl.String)
        write_csv(pl.DataFrame([window.to_dict() for window in self.incidents], columns), paths[-1])
        return paths


@contextmanager
def keeping(folder: Path | None, recordings: Sequence[str] = ()) -> Iterator[None]:
    """Around a run whose files go in `folder`: `-o /var/log` must not replace auth.log, and must say so at once.

    The files are one recording's; or else a policy, and a subfolder for each of `recordings`.
    """
    with ExitStack() as stack:
        if folder:
            if recordings:
                stack.enter_context(filling(folder, [POLICY], sign=f"{recordings[0]}/{GATEWAY_LOG}"))
            for name in recordings or [""]:
                stack.enter_context(filling(folder / name, (*LOGS, INCIDENTS), sign=GATEWAY_LOG))
        yield


def record(scenario: AnyScenario = None, seed: int = 0) -> Recording:
    """Run the scenario's `record` phase. Every exchange takes its real time, and the time between is skipped."""
    scenario = load_scenario(scenario)
    plan = make_plan(scenario, "record", seed)
    return Recording.of(plan, run([Job(scenario, plan)], "Recording")[0])
