"""A watcher's Prometheus metrics."""

import logging
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from tocsin.core.errors import TocsinError
from tocsin.respond.live.config import Metrics

log = logging.getLogger("tocsin")

# The key in a watcher's status, then the label that splits it, if any, and the help text.
COUNTERS = {
    "lines": ("log", "Lines read."),
    "events": ("log", "Events read."),
    "broken_lines": ("log", "Lines that could not be read."),
    "late_events": (None, "Events dropped for coming over two minutes late."),
    "decisions": ("action", "Decisions since the start."),
    "incidents": (None, "Incidents opened."),
    "withheld": (None, "Actions that a guard or a fault turned into a notice."),
    "failures": ("part", "Failures of the state and of each sink."),
}
GAUGES = {
    "healthy": (None, "0 while anything keeps the watcher from protecting, or from being heard."),
    "blocks": (None, "Blocks and limits in force."),
    "undelivered": ("sink", "Decisions that wait for a sink."),
    "log_healthy": ("log", "0 while a log is silent or cannot be read."),
    "belief": (None, "The belief in an intrusion, on the entity that is nearest to an alarm."),
    "threshold": (None, "The belief at which the first rung acts."),
    "false_alarms": (
        "figure",
        "False incidents: their rate a week, the promised one, and 1 if they have parted.",
    ),
    "sources": (None, "Sources held in memory."),
    "policy": (None, "The number of the policy in force."),
    "enforcing": (None, "0 in a dry run."),
    "clock_seconds": (None, "The latest event time."),
}


class _Status(Collector):
    def __init__(self, status: Callable[[], Mapping[str, Any]]):
        self._status = status

    def collect(self) -> Iterator[Metric]:
        status = dict(self._status())
        # A counter that first appears at 1 shows no increase.
        status["decisions"] = dict.fromkeys(status["actions"], 0) | status["decisions"]
        for family, names in ((CounterMetricFamily, COUNTERS), (GaugeMetricFamily, GAUGES)):
            for name, (label, text) in names.items():
                metric = family(f"tocsin_{name}", text, labels=[label] if label else [])
                for key, value in status[name].items() if label else [(None, status[name])]:
                    metric.add_metric([key] if label else [], value)
                yield metric


def serve(settings: Metrics, status: Callable[[], Mapping[str, Any]]) -> Any:
    """Start the server, and return it. A busy default port is no reason not to watch, so that gives None."""
    registry = CollectorRegistry()
    registry.register(_Status(status))
    try:
        return start_http_server(settings.port, settings.host, registry)[0]
    except OSError as error:
        problem = f"cannot serve metrics on {settings.host} port {settings.port}: {error.strerror}"
        if "port" in settings.model_fields_set or "host" in settings.model_fields_set:
            raise TocsinError(problem) from error
        log.warning("%s. Set metrics.port in the configuration", problem)
        return None
