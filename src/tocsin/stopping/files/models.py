"""Model files: their form, and the examples that can be asked for by name."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Tag, model_validator

from tocsin.core import examples
from tocsin.core.arrays import Floats
from tocsin.core.config import Config, read_config, validate
from tocsin.core.errors import TocsinError, unknown
from tocsin.identify.counts import CountModel
from tocsin.stopping.distributions import Count, Named
from tocsin.stopping.game.model import GameRewards, StoppingGame
from tocsin.stopping.model import Counter, Ends, Rewards, StoppingModel, distributions, joint

EXAMPLES = examples.EXAMPLES / "stopping"

# Telling the forms apart first gives one message for a fault, and not one for each form.
PerLevel = Annotated[
    Annotated[float, Tag("number")] | Annotated[tuple[float, ...], Tag("list")],
    Discriminator(lambda value: "list" if isinstance(value, list | tuple) else "number"),
]
Distribution = Annotated[
    Annotated[list[float], Tag("list")] | Annotated[Named, Tag("named")],
    Discriminator(lambda value: "named" if isinstance(value, Mapping) else "list"),
]


class Observations(Config):
    """One of: `quiet` and `intrusion`; `counters`; `identified`; `histograms`."""

    quiet: Distribution | None = None
    intrusion: Distribution | None = None
    counters: dict[str, "Observations"] | None = None
    identified: Path | None = None
    histograms: Path | None = None
    metric: str | None = None
    method: Literal["mixture", "empirical"] = "mixture"
    largest: Count | None = None

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        given = {name for name in self.model_fields_set if getattr(self, name) is not None}
        fitted = given - {"largest"} == {"identified"} or (
            "histograms" in given and given <= {"histograms", "metric", "method", "largest"}
        )
        if not (fitted or given == {"quiet", "intrusion"} or (given == {"counters"} and self.counters)):
            raise ValueError(
                f"found the keys {', '.join(sorted(given)) or '(none)'}; expected quiet and intrusion, "
                "or counters, or identified, or histograms with its metric"
            )
        return self

    def tables(self, folder: Path, place: str = "observations") -> tuple[Floats, Floats, tuple[Counter, ...]]:
        """The two distributions, and the counters behind them. Files are looked for from `folder`."""
        if self.counters:
            counters = tuple(
                Counter(name, *each.tables(folder, f"{place}.counters.{name}")[:2])
                for name, each in self.counters.items()
            )
            return *joint(counters), counters
        if self.quiet is None or self.intrusion is None:
            return *self._count_model(folder).tables(self.largest), ()
        given = (self.quiet, self.intrusion)
        largest = max(each.largest if isinstance(each, Named) else len(each) - 1 for each in given)
        rows = [each.table(largest) if isinstance(each, Named) else each for each in given]
        quiet, intrusion = distributions(rows[0], rows[1], place)
        return quiet, intrusion, ()

    def _count_model(self, folder: Path) -> CountModel:
        if self.histograms:
            from tocsin.stopping.files.histograms import identify_histograms

            return identify_histograms(folder / self.histograms, self.metric, self.method)
        path = folder / str(self.identified)
        stored: Any = read_config(path)
        with blaming(path):
            return CountModel.from_dict(stored)


class _Rewards(Config):
    continue_quiet: PerLevel
    continue_intrusion: PerLevel
    stop_quiet: PerLevel
    stop_intrusion: PerLevel


class _Ends(Config):
    on_continue: PerLevel = 0.0
    on_stop: PerLevel = 0.0


class _ModelFile(Config):
    stops: int = 1
    discount: float = 1.0
    onset: float
    observations: Observations
    rewards: _Rewards
    ends: _Ends | None = None


class _GameRewards(Config):
    service: PerLevel = 0.0
    intrusion: PerLevel
    false_stop: PerLevel
    true_stop: PerLevel


class _GameFile(Config):
    stops: int = 1
    discount: float
    observations: Observations
    rewards: _GameRewards
    prevention: PerLevel = 0.0


@contextmanager
def blaming(file: str | PathLike[str] | None) -> Iterator[None]:
    """Add the file's name to a fault that names none."""
    try:
        yield
    except TocsinError as error:
        raise TocsinError(error.message, error.file or file, error.place) from None


def example_names() -> list[str]:
    """The built-in models and games."""
    return sorted(path.stem for path in EXAMPLES.glob("*.yaml"))


def locate(source: str | PathLike[str]) -> Path:
    """The file that `source` names, else the built-in example of that name."""
    path = Path(source)
    if not path.is_file() and str(source) in example_names():
        return EXAMPLES / f"{source}.yaml"
    if not path.exists() and not path.suffix and len(path.parts) == 1:
        raise TocsinError("there is no such file, and " + unknown("example", str(source), example_names()))
    return path


def is_game(spec: object) -> bool:
    """Whether the contents of a file describe a game, in which the attacker chooses the onset."""
    rewards = spec.get("rewards") if isinstance(spec, Mapping) else None
    return isinstance(rewards, Mapping) and "true_stop" in rewards


def parse_model(spec: object, file: Path | None = None) -> StoppingModel:
    """Build a model from the contents of `file`."""
    if is_game(spec):
        raise TocsinError("this is a game, in which the attacker chooses the onset. Use: tocsin game", file)
    form = validate(spec, _ModelFile, file)
    with blaming(file):
        quiet, intrusion, counters = form.observations.tables(file.parent if file else Path())
        rewards, ends = Rewards(**dict(form.rewards)), Ends(**dict(form.ends or {}))
        return StoppingModel(form.stops, form.discount, form.onset, quiet, intrusion, rewards, ends, counters)


def load_model(source: str | PathLike[str]) -> StoppingModel:
    """Read a model file, or the built-in example of that name."""
    path = locate(source)
    return parse_model(read_config(path), path)


def load_game(source: str | PathLike[str]) -> StoppingGame:
    """Read a game file, or the built-in example of that name."""
    path = locate(source)
    spec = read_config(path)
    if isinstance(spec, Mapping) and "onset" in spec and not is_game(spec):
        raise TocsinError("this is a stopping model, whose onset is a fixed chance. Use: tocsin solve", path)
    form = validate(spec, _GameFile, path)
    with blaming(path):
        quiet, intrusion, counters = form.observations.tables(path.parent)
        rewards = GameRewards(**dict(form.rewards))
        return StoppingGame(form.stops, form.discount, quiet, intrusion, rewards, form.prevention, counters)
