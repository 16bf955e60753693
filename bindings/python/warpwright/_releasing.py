"""Waits for the GPU, and lets go of the arrays that were held for it."""

import threading
import time

from . import _native

# Each call also lets go of what has finished. This is for when no call follows.
SECONDS_BETWEEN_LOOKS = 0.01

_has_work = threading.Event()
_is_started = threading.Lock()


def synchronize() -> None:
    """Waits for all streams of each GPU that Warpwright has used, and raises if data was bad.

    An index out of range, or offsets out of order, can be seen only by a kernel. Your library's
    own waits do not hear of that. This does, and so does any call after the kernel has run.
    """
    _native.synchronize()


def release_cached_memory() -> None:
    """Waits as `synchronize` does, and gives Warpwright's scratch memory back to the driver."""
    _native.release_cached_memory()


def wake() -> None:
    """The native half calls this when it starts to hold arrays."""
    _has_work.set()
    if _is_started.acquire(blocking=False):
        threading.Thread(target=_release, name="warpwright", daemon=True).start()


def _release() -> None:
    while _has_work.wait():
        _has_work.clear()
        time.sleep(SECONDS_BETWEEN_LOOKS)
        if _native.release_finished():
            _has_work.set()
