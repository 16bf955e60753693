"""Your own Rust kernels, called on Python's arrays."""

import os

from ._native import ForeignFunction


class Kernels:
    """The functions of a Rust library, as attributes. `load` makes one."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = os.path.abspath(path)
        os.stat(self._path)

    def __getattr__(self, name: str) -> ForeignFunction:
        if name.startswith("__"):
            raise AttributeError(name)
        function = ForeignFunction(self._path, name)
        setattr(self, name, function)
        return function


def load(path: str | os.PathLike[str]) -> Kernels:
    """Opens a shared library whose functions are exported with `warpwright::export!`.

    Each function takes arrays and numbers as its positional inputs, and `out=`: the array or the
    tuple of arrays that it may write. It returns `out`. It runs on the current stream of `out`.

    >>> kernels = ww.load("target/release/examples/libpython.so")
    >>> kernels.axpy(2.0, x, out=y)
    """
    return Kernels(path)
