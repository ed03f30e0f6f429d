"""Which of a model's classes are to be caught, and which verdicts let a row through."""

from collections.abc import Sequence
from typing import Any

from tocsin.core.errors import TocsinError, unknown
from tocsin.harden.data import Dataset, class_name

Named = str | int | Sequence[str | int] | None

_MALICIOUS = ("1", "spam", "malicious", "malware", "attack", "phishing", "fraud")
_BENIGN = ("benign", "normal", "ham", "legitimate", "legit", "clean", "goodware", "harmless")


def match_classes(
    estimator: Any, data: Dataset, malicious: Named, benign: Named
) -> tuple[tuple[str, ...], list[int], list[int]]:
    """The classes as the table spells them, and the places of the malicious and of the benign ones.

    Unless they are named, the benign classes are those with a plainly benign name, or else all the rest.
    """
    classes, labels = tuple(map(class_name, estimator.classes_)), sorted(set(data.labels.tolist()))
    renamed = classes == ("0", "1") and len(labels) == 2 and not set(labels) & set(classes)
    known = labels if renamed else classes
    bad, good = _named(malicious, known, "--malicious"), _named(benign, known, "--benign")
    good = good or [name for name in known if name.rstrip(".") in _BENIGN and name not in bad]
    if not bad:
        bad = (
            [name for name in known if name not in good]
            if good
            else [n for n in _MALICIOUS if n in known][:1]
        )
    if not bad:
        message = f"say which class is malicious with --malicious: {', '.join(known[:20])}"
        raise TocsinError(message, data.file)
    good = good or [name for name in known if name not in bad]
    if not good or set(good) & set(bad):
        raise TocsinError(
            "expected at least one benign class, and none that is malicious too", place="--malicious"
        )
    if renamed:  # a model trained on 0 and 1, and a table that spells them out
        classes = (*good, *bad)
    return classes, [classes.index(name) for name in bad], [classes.index(name) for name in good]


def _named(given: Named, known: Sequence[str], flag: str) -> list[str]:
    """A name that is no class may be several, between commas."""
    texts = [] if given is None else [given] if isinstance(given, (str, int)) else given
    names = [class_name(n) for t in texts for n in ([t] if class_name(t) in known else str(t).split(","))]
    for name in names:
        if name not in known:
            raise TocsinError(unknown("class", name, known), place=flag)
    return list(dict.fromkeys(names))
