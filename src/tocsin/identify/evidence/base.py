"""What a kind of evidence must offer."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from tocsin.core.arrays import Floats
from tocsin.core.config import Config
from tocsin.identify.encode import Encoder
from tocsin.identify.records import Keys, Records, chunks, distinct
from tocsin.identify.table import Table

M = TypeVar("M", bound=Config)
Reasons = NDArray[np.int16]
SITE_KEY = 1


@dataclass(frozen=True)
class Entities:
    """What evidence is about: the values of one `field` of the events, or with None, the whole site."""

    field: str | None
    encoder: Encoder

    def keys(self, events: Records) -> Keys:
        """Each event's entity, 0 where it has none."""
        return (
            events[self.field].astype(np.uint64) if self.field else np.full(len(events), SITE_KEY, np.uint64)
        )

    def key(self, name: str) -> int:
        return self.encoder.key(self.field, name) if self.field else SITE_KEY

    def name(self, key: int) -> str:
        return str(self.encoder.name(self.field, key)) if self.field else "site"

    def by_service(self, events: Records, weigh: Callable[[str], float]) -> Floats:
        """A function of the service's name, which is empty if there is none, for each event."""
        services, values = events["service"].copy(), np.zeros(len(events))
        for key in distinct(services):
            values[services == key] = weigh(self.encoder.name("service", key) or "")
        return values

    def by_signature(self, events: Records, weigh: Callable[[str], float]) -> Floats:
        """A function of the signature's text, for each event."""
        keys, inverse = np.unique(events["signature"], return_inverse=True)
        weights = [weigh(str(self.encoder.signatures[key])) for key in keys.tolist()]
        return np.array(weights, np.float64)[inverse]


class Evidence(Generic[M]):
    """One term of an entity's log-likelihood ratio. How events are cut into batches must not change it."""

    Model: ClassVar[type[Config]] = Config
    """What `fit` learns, and the policy stores."""

    def __init__(self, model: M, entities: Entities):
        self.model, self.entities = model, entities
        self.state: dict[str, NDArray[Any] | Table] = {}
        """Everything that it carries from one batch to the next. A watcher saves it."""

    @classmethod
    def fit(cls, quiet: Iterable[Records], entities: Entities) -> M:
        """Learn from unbroken stretches of quiet time. `quiet` can be gone through more than once."""
        return cls.Model()  # type: ignore[return-value]

    @classmethod
    def with_intrusions(cls, model: M, intrusions: Sequence[Records], entities: Entities) -> M:
        """The model, with what labelled intrusions teach. No evidence may fall."""
        return model

    @classmethod
    def within(cls, model: M, base: M) -> M:
        """A model that adaptation has learned, held to what the policy file's `base` allows."""
        return model

    @classmethod
    def floor(cls, model: M, budget: float, seconds: float) -> float:
        """The lowest threshold that the model allows at this many false alarms a second, however clean
        `seconds` of quiet time were."""
        return 0.0

    def score(self, events: Records, keys: Keys, values: Floats, reasons: Reasons) -> None:
        """Write each event's evidence about its entity in `keys`. An event left with no reason has none."""
        raise NotImplementedError

    def inherit(self, old: Self) -> None:
        """Take over the stream from the same kind of evidence under another model."""
        self.state = old.state

    def table(self, name: str, dtype: np.dtype[Any], limit: int) -> Table:
        """Add a table to the state."""
        table = self.state[name] = Table(dtype, limit)
        return table

    def open(self, name: str, more: int) -> tuple[Records, Records]:
        """A table of the state, as a kernel takes it."""
        table = self.state[name]
        assert isinstance(table, Table)
        return table.open(more)

    def watch(self, events: Records) -> None:
        """Score a stretch only for what it leaves in the state."""
        for _, some in chunks(events):
            self.score(some, self.entities.keys(some), np.zeros(len(some)), np.zeros(len(some), np.int16))
