"""Keyed state for kernels: a hash table of records that grows to a limit, and then forgets.

`index[slot]` describes `rows[slot]`. Slot 0 stands for "not there": its row stays blank, and its index entry
holds the salt (in `key`), the slots in use (`next`) and where eviction looks next (`bucket`).
"""

import secrets
from typing import Any

import numpy as np

from tocsin.core.compiled import kernel, rule
from tocsin.identify.records import Keys, Records

INDEX = np.dtype(
    [
        ("key", "u8"),
        ("worth", "f4"),  # the lowest is forgotten first: the time of last use, plus what the owner adds
        ("next", "i4"),  # in the same bucket
        ("bucket", "i4"),  # the first slot of the bucket with this number
        ("touched", "?"),  # since the last save
    ],
    align=True,
)
EVICTION_CHOICES = 16


@rule
def _bucket(index: Records, key: Any) -> int:
    # The salt keeps anyone who chooses keys from piling them into one bucket.
    salt = index[0]["key"]
    mixed = ((np.uint64(key) ^ salt) * salt) >> np.uint64(32)
    return 1 + int((mixed * np.uint64(len(index) - 1)) >> np.uint64(32))


@rule
def find(index: Records, key: Any) -> int:
    """The slot of a key, or 0."""
    slot = int(index[_bucket(index, key)]["bucket"])
    while slot and index[slot]["key"] != np.uint64(key):
        slot = int(index[slot]["next"])
    return slot


@kernel
def _evict(index: Records) -> int:
    """Free the least worthy of the next few slots."""
    slot, hand = 0, index[0]["bucket"]
    for _ in range(EVICTION_CHOICES):
        hand = hand % (len(index) - 1) + 1
        if not slot or index[hand]["worth"] < index[slot]["worth"]:
            slot = hand
    index[0]["bucket"] = hand
    head = index[_bucket(index, index[slot]["key"])]
    if head["bucket"] == slot:
        head["bucket"] = index[slot]["next"]
    else:
        before = head["bucket"]
        while index[before]["next"] != slot:
            before = index[before]["next"]
        index[before]["next"] = index[slot]["next"]
    return slot


@kernel
def _enter(index: Records, key: Any) -> int:
    slot = int(index[0]["next"])
    if slot < len(index):
        index[0]["next"] += 1
    else:
        slot = _evict(index)
    head = index[_bucket(index, key)]
    index[slot]["key"], index[slot]["next"], head["bucket"] = key, head["bucket"], slot
    return slot


@rule
def claim(index: Records, rows: Records, key: Any, worth: float) -> int:
    """The slot of a key that is about to be written to. A new key gets a blank row."""
    slot = find(index, key)
    if not slot:
        slot = _enter(index, np.uint64(key))
        rows[slot] = rows[0]
    index[slot]["worth"], index[slot]["touched"] = worth, True
    return slot


@kernel
def _link(index: Records) -> None:
    for slot in range(1, len(index)):
        index[slot]["bucket"] = 0
    for slot in range(1, index[0]["next"]):
        head = index[_bucket(index, index[slot]["key"])]
        index[slot]["next"], head["bucket"] = head["bucket"], slot


@kernel
def _claim_all(index: Records, keys: Keys, slots: Any) -> None:
    for i in range(len(keys)):
        slots[i] = find(index, keys[i]) or _enter(index, keys[i])
        index[slots[i]]["touched"] = True


class Table:
    """Rows of `dtype` for `limit` keys at most."""

    def __init__(self, dtype: np.dtype[Any], limit: int):
        self.limit, self.rows, self.index = limit, np.zeros(2, dtype), np.zeros(2, INDEX)
        self.index[0]["key"], self.index[0]["next"] = secrets.randbits(64) | 1, 1
        self.is_new = True  # never saved

    def __len__(self) -> int:
        return int(self.index[0]["next"]) - 1

    @property
    def keys(self) -> Keys:
        return self.index["key"][1 : len(self) + 1]

    @property
    def values(self) -> Records:
        return self.rows[1 : len(self) + 1]

    def open(self, more: int) -> tuple[Records, Records]:
        """The index and the rows for a kernel, with room for `more` new keys."""
        used = len(self) + 1
        if len(self.index) < min(used + more, self.limit + 1):
            size = min(max(used + more, len(self.index) * 3 // 2), self.limit + 1)
            rows, index = np.zeros(size, self.rows.dtype), np.zeros(size, INDEX)
            rows[:used], index[:used] = self.rows[:used], self.index[:used]
            self.rows, self.index = rows, index
            _link(index)
        return self.index, self.rows

    def put(self, keys: Any, worth: Any = 0.0, **fields: Any) -> None:
        """Set fields of these keys' rows. Keys that the limit leaves no room for are passed over."""
        keys = np.asarray(keys, np.uint64)
        slots = np.zeros(min(len(keys), self.limit - len(self)), np.int64)
        _claim_all(self.open(len(slots))[0], keys[: len(slots)].copy(), slots)
        self.index["worth"][slots] = np.broadcast_to(worth, keys.shape)[: len(slots)]
        for name, values in fields.items():
            shape = keys.shape + self.rows.dtype[name].shape
            self.rows[name][slots] = np.broadcast_to(values, shape)[: len(slots)] if len(keys) else 0

    def changes(self, everything: bool) -> dict[str, Any]:
        """The slots written to since `saved`, or all of them, as arrays that `apply` takes."""
        slots = np.append(0, 1 + np.flatnonzero(self.index["touched"][1 : len(self) + 1] | everything))
        return {"slots": slots, "index": self.index.take(slots), "rows": self.rows.take(slots)}

    def saved(self) -> None:
        self.is_new = False
        self.index["touched"][: len(self) + 1] = False

    def apply(self, changes: list[dict[str, Any]]) -> None:
        """Bring a new table to where these changes left theirs."""
        size = int(changes[-1]["index"][0]["next"])
        self.rows, self.index = np.zeros(max(size, 2), self.rows.dtype), np.zeros(max(size, 2), INDEX)
        for change in changes:
            self.rows.put(change["slots"], change["rows"])
            self.index.put(change["slots"], change["index"])
        self.saved()
        _link(self.index)
