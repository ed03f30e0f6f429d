"""Random numbers inside kernels, from SplitMix64. A stream is one word, so every episode can have its own."""

from typing import Any

import numpy as np

from tocsin.core.compiled import rule

Stream = Any  # an unsigned 64-bit word, which Numba keeps apart from other integers
_GOLDEN, _MIX_1, _MIX_2 = np.array([0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB], np.uint64)
_11, _27, _30, _31 = np.array([11, 27, 30, 31], np.uint64)


@rule
def _mixed(word: Stream) -> Stream:
    word = (word ^ (word >> _30)) * _MIX_1
    word = (word ^ (word >> _27)) * _MIX_2
    return word ^ (word >> _31)


@rule
def derive(key: Stream, number: int) -> Stream:
    """The `number`th output of the generator that starts at `key`, to start another stream from."""
    return _mixed(key + np.uint64(number) * _GOLDEN)


@rule
def stream_of(seed: int, episode: int) -> Stream:
    """Where this episode's stream starts."""
    return derive(_mixed(np.uint64(seed)), episode)


@rule
def draw(stream: Stream) -> tuple[Stream, float]:
    """The stream moved on, and a uniform number from 0 up to 1."""
    stream = stream + _GOLDEN
    return stream, np.int64(_mixed(stream) >> _11) * 2.0**-53


def new_streams(rng: np.random.Generator, shape: int | tuple[int, ...]) -> Stream:
    """An array of streams. `derive` and `draw` take such arrays too, outside kernels."""
    return rng.integers(1 << 64, size=shape, dtype=np.uint64)
