"""Calls into CUB, with PyTorch's tensors and its current stream."""

import ctypes

import torch

from ours import DIST

CUB = ctypes.CDLL(str(DIST / "libcub_peer.so"))


def pack(tensors: tuple[torch.Tensor, ...]) -> ctypes.Array[ctypes.c_uint64]:
    words = [word for t in tensors for word in (t.data_ptr(), t.numel(), t.shape[-1])]
    return (ctypes.c_uint64 * len(words))(*words)


def stream() -> ctypes.c_void_p:
    return ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)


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
