"""Random numbers as a function of (seed, stream, index), so that no action can shift them."""

import numpy as np

from rlverdict.cloud.kernel.jit import part
from rlverdict.cloud.kernel.layout import Record


@part
def _mix(bits: Record) -> Record:
    """The output function of SplitMix64 (Steele, Lea and Flood, 2014)."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@part
def uniform(seed: Record, stream: int, index: int) -> float:
    """A number in [0, 1)."""
    key = _mix(seed + np.uint64(stream + 1) * np.uint64(0x9E3779B97F4A7C15))
    bits = _mix(key + np.uint64(index) * np.uint64(0xD1B54A32D192ED03))
    return float(np.int64(bits >> np.uint64(11))) * 2.0**-53


@part
def next_seed(seed: Record) -> Record:
    """The seed of the episode after this one. It is below 2**39; audits use seeds from 2**40 up."""
    return _mix(seed + np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(25)
