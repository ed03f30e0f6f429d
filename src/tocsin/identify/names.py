"""Numbers for names, in bounded memory."""

import hashlib
import re
import unicodedata
import zlib
from collections import OrderedDict
from collections.abc import Callable

from tocsin.identify.records import NO_KEY

MAX_NAMES = 100_000
MAX_NAME_LENGTH = 500
MAX_VARIANTS = 8  # texts of one template, or of one rule, that are signatures of their own
FORGOTTEN = "(forgotten)"
_VARYING = re.compile(
    r"""\b[a-z]{2,10}://\S+ | (?<![\w/])(?:/|[a-z]:\\|\\\\)\S+ | \b[\w.+-]{1,64}@[\w.-]+  # URL, path, e-mail
    | (?<!\w)(?:'[^']*'|"[^"]*") | \b(?=[a-f.:-]{0,40}\d)[\da-f][\da-f.:-]{4,}\b  # quoted; address, id or number
    """,
    re.IGNORECASE | re.VERBOSE,
)


def template(text: str) -> str:
    """The text without the parts that vary from one alert to the next.

    >>> template("Web server 400 error from 192.0.2.7 for /cgi-bin/a.sh?x=1")
    'Web server 400 error from * for *'
    """
    return _VARYING.sub("*", text)


def folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).lower()


class Names:
    """A name's key is its CRC-32, unless another name has that. The longest unused are forgotten first.

    A forgotten name gets its key back when it returns, so what was learned under that key still holds. If `caseless`,
    spellings that differ in case or Unicode form are one name, which is written as it was first seen.
    """

    def __init__(self, caseless: bool = False):
        self._same: Callable[[str], str] = folded if caseless else str
        self._keys: OrderedDict[str, int] = OrderedDict()
        self.texts: dict[int, str] = {}
        self.changed: set[int] | None = None  # once it is a set, the keys that came or went

    def __contains__(self, text: str) -> bool:
        return self._same(text) in self._keys

    def __getitem__(self, key: int) -> str | None:
        return None if key == NO_KEY else self.texts.get(key, FORGOTTEN)

    def key(self, text: str) -> int:
        text = text[:MAX_NAME_LENGTH]
        if key := self._keys.get(name := self._same(text)):
            self._keys.move_to_end(name)
            return key
        data = name.encode(errors="replace")
        key = zlib.crc32(data)
        while key == NO_KEY or key in self.texts:
            data = hashlib.blake2b(data).digest()
            key = int.from_bytes(data[:4])
        self.add(key, text)
        return key

    def add(self, key: int, text: str) -> None:
        self._keys[self._same(text)], self.texts[key] = key, text
        gone = self._keys.popitem(last=False)[1] if len(self._keys) > MAX_NAMES else None
        if gone:
            del self.texts[gone]
        if self.changed is not None:
            self.changed.update((key, gone or key))


def signature_of(text: str, rule_id: str | None, signatures: Names, variants: Names) -> str:
    """An alert's text, until its template or its rule has had too many. Then that stands for the rest.

    `variants` counts the texts of each, as a name for each place that is taken.
    """
    text = text[:MAX_NAME_LENGTH]
    for family in (template(text), rule_id and f"rule {rule_id}"):
        if text in signatures:
            break
        if family and family != text:
            places = (f"{number} {family}"[:MAX_NAME_LENGTH] for number in range(MAX_VARIANTS))
            if family not in signatures and (free := next((p for p in places if p not in variants), None)):
                variants.key(free)
            else:
                text = family
    return text
