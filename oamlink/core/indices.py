"""Choosing a few of many ports, draws or values."""

import numpy as np


def even_choice(count: int, most: int) -> list[int]:
    """At most `most` indices, spread evenly from the first to the last of `count`."""
    return sorted({round(index) for index in np.linspace(0, count - 1, min(count, most)).tolist()})
