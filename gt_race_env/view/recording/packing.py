"""Tables of numbers in a form that compresses well. `replay/page/data.js` reads the same form.

Each value is rounded to its column's resolution and replaced by its change from the row above. The sign moves to the
lowest bit of that 32-bit change, and the bytes are laid out by significance, then column, then row. Smooth signals
so become long runs of zeros.
"""

import numpy as np

from gt_race_env.kernels.jit import entry

_BYTES = 4  # of each change


@entry
def _pack(table: np.ndarray, scales: np.ndarray, planes: np.ndarray) -> None:
    for column in range(table.shape[1]):
        previous, scale = np.int64(0), scales[column]
        for row in range(table.shape[0]):
            rounded = np.int64(np.rint(table[row, column] * scale))
            change, previous = rounded - previous, rounded
            folded = (change << 1) ^ (change >> 63)
            for byte in range(_BYTES):
                planes[byte, column, row] = folded >> (8 * byte)


def _scales(resolutions: list[float], columns: int) -> np.ndarray:
    return np.tile(1 / np.array(resolutions, float), columns // len(resolutions))


def pack(table: np.ndarray, resolutions: list[float]) -> bytes:
    """Pack a `table` of float64, plain or in records, with rows on its first axis. `resolutions` repeat along a row."""
    numbers = np.array(table, copy=None if table.flags.writeable else True, order="C").view(np.float64)
    numbers = numbers.reshape(len(table), -1)
    planes = np.empty((_BYTES, numbers.shape[1], len(numbers)), np.uint8)
    _pack(numbers, _scales(resolutions, numbers.shape[1]), planes)
    return planes.tobytes()


def unpack(packed: bytes, resolutions: list[float], columns: int) -> np.ndarray:
    """Return the packed table, by row and column."""
    planes = np.frombuffer(packed, np.uint8).reshape(_BYTES, columns, -1)
    folded = np.ascontiguousarray(planes.T).view("<u4")[..., 0].astype(np.int64)
    return np.cumsum((folded >> 1) ^ -(folded & 1), axis=0) / _scales(resolutions, columns)
