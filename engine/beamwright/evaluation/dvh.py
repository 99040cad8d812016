"""Dose-volume statistics of one structure's voxel doses."""

import numpy as np


def dose_to_hottest(doses: np.ndarray, share: float) -> float:
    """The lowest dose in the hottest share of the volume."""
    position = (1 - min(max(share, 0), 1)) * (len(doses) - 1)
    below = int(position)
    if share < 0.01:  # Near-maximum doses of large organs are common, and only their top needs sorting.
        top = doses[doses >= 0.8 * doses.max()]
        if len(top) >= len(doses) - below:
            doses, below, position = top, below - len(doses) + len(top), position - len(doses) + len(top)
    ordered = np.partition(doses, below)
    low = float(ordered[below])
    return low + (position - below) * (float(ordered[below + 1 :].min(initial=doses.max())) - low)


def cumulative_dvh(doses: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Per cent of the volume at or above each level."""
    return 100 * (1 - np.searchsorted(np.sort(doses), levels.astype(doses.dtype)) / len(doses))
