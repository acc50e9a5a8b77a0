"""Random numbers that depend on no engine, thread or shard."""

import numpy as np

_START = np.uint64(0x9E3779B97F4A7C15)
_FACTORS = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


def drawn(words: tuple[int, ...]) -> float:
    """A hash of some integers, by SplitMix64's mixer, as a float from 0 up to 1."""
    state = _START
    for word in words:
        state ^= np.uint64(np.int64(word))
        for factor in _FACTORS:
            state = (state ^ (state >> np.uint64(30))) * factor
        state ^= state >> np.uint64(31)
    return float(state >> np.uint64(11)) / 2.0**53
