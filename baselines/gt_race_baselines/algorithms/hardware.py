"""Fitting training to the CPU that it runs on."""

import numpy as np
from llvmlite.binding import get_host_cpu_features

_HEAP_BLOCK_BYTES = 30 * 2**20


def uses_bfloat16(precision: str) -> bool:
    """Return whether a `precision` setting means bfloat16 here. A CPU without units for it is many times slower."""
    return precision == "bfloat16" or (precision == "auto" and get_host_cpu_features().get("avx512bf16", False))


def keep_heap() -> None:
    """Freeing one large block makes glibc keep its heap. Otherwise each update faults its tensors' pages in anew."""
    np.empty(_HEAP_BLOCK_BYTES, np.uint8)
