"""How a process of our own manages its memory. A program that imports randms is left alone."""

import atexit
import ctypes
import gc
import os
import platform

# glibc's `mallopt`: M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_MAX and M_ARENA_MAX.
_ALLOCATOR = {-1: 2**31 - 1, -2: 2**26, -4: 0, -8: 1}


def tune() -> None:
    """Spares Python's collector the libraries' objects, and keeps freed memory for the next step.

    Otherwise collecting slows the imports, and page faults take up to a quarter of a run's time
    on a CPU.
    """
    gc.set_threshold(200_000, 20, 20)
    atexit.register(gc.freeze)
    is_tuned = any(name.startswith("MALLOC_") for name in os.environ)
    is_tuned |= "glibc.malloc." in os.environ.get("GLIBC_TUNABLES", "")
    if platform.libc_ver()[0] == "glibc" and not is_tuned:
        for option, value in _ALLOCATOR.items():
            ctypes.CDLL(None).mallopt(option, value)
