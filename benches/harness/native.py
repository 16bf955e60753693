"""Calls into our library and into CUB, with PyTorch's tensors and its current stream."""

import ctypes
from pathlib import Path

import torch

DIST = Path(__file__).parents[1]
OURS = ctypes.CDLL(str(DIST / "libwarpwright_benches.so"))
CUB = ctypes.CDLL(str(DIST / "libcub_peer.so"))
OURS.enqueue.restype = ctypes.c_bool


def pack(tensors: tuple[torch.Tensor, ...]) -> ctypes.Array[ctypes.c_uint64]:
    words = [word for t in tensors for word in (t.data_ptr(), t.numel(), t.shape[-1])]
    return (ctypes.c_uint64 * len(words))(*words)


def stream() -> ctypes.c_void_p:
    return ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)


class Ours:
    """One of our enqueue-only calls."""

    def __init__(self, operation: str, *tensors: torch.Tensor) -> None:
        self.operation, self.tensors = operation, tensors
        self.arguments = operation.encode(), pack(tensors), ctypes.c_size_t(len(tensors)), stream()

    def __call__(self, repeats: int = 1) -> None:
        if not OURS.enqueue(*self.arguments, ctypes.c_size_t(repeats)):
            raise RuntimeError(f"our {self.operation} failed")


class Cub:
    """One of CUB's calls, with its scratch allocated beforehand."""

    def __init__(self, operation: str, *tensors: torch.Tensor) -> None:
        self.operation, self.tensors = operation, tensors
        self.arguments = operation.encode(), pack(tensors), stream()
        self.scratch_bytes = ctypes.c_size_t()
        self.call(None)
        self.scratch = torch.empty(self.scratch_bytes.value + 1, dtype=torch.uint8)

    def __call__(self) -> None:
        self.call(self.scratch.data_ptr())

    def call(self, scratch: int | None) -> None:
        size = ctypes.byref(self.scratch_bytes)
        if code := CUB.enqueue(*self.arguments, ctypes.c_void_p(scratch), size):
            raise RuntimeError(f"CUB's {self.operation} failed with error {code}")
