"""What DLPack leaves to each library: its stream, its allocator, and the arrays that need care.

No library is imported here. One that has made an array has been imported already.
"""

import sys
from collections.abc import Callable, Sequence
from typing import Any

# DLPack's name for the legacy default stream.
LEGACY_STREAM = 1


class Library:
    """Any library that follows the array API standard, such as JAX.

    It has no current stream, so we work on the default one and order each array by DLPack's
    handshake. A result is written to bytes that the library allocates, and then adopted by it.
    """

    has_stream = False
    # Whether to use DLPack's table of C functions, which cannot tell that an array is read-only.
    has_table = False

    def __init__(self, namespace: Any) -> None:
        self.namespace = namespace

    def prepare(self, array: Any, is_output: bool) -> Any:
        """Checks an array, and gives what to export: an array, or one and its real type's name."""
        if not hasattr(array, "__dlpack_device__"):
            raise TypeError("Warpwright needs real arrays, so it runs only eagerly")
        if is_output:
            name = self.namespace.__name__
            raise TypeError(f"an array of {name} cannot be written, since it has no current stream")
        return array

    def stream(self, ordinal: int) -> int:
        return LEGACY_STREAM

    def guards(self, array: Any, ordinal: int, stream: int) -> bool:
        """Tells whether the library now keeps the memory for as long as `stream` needs it."""
        return False

    def keep_stream(self, like: Any) -> None:
        """Makes the current stream last for ever, since a user's own library has kept it."""

    def empty(self, shape: tuple[int, ...], dtype: str, like: Any) -> Any:
        return self.namespace.empty(shape, dtype=getattr(self.namespace, dtype), device=like.device)

    def asarray(self, values: Sequence[Any], like: Any) -> Any:
        dtype = self.namespace.asarray(0).dtype if is_empty(values) else None
        return self.namespace.asarray(values, dtype=dtype, device=like.device)

    def adopt(self, result: Any, like: Any) -> Any:
        return self.namespace.from_dlpack(result, device=like.device)


class NumPy(Library):
    # On the host, all work is in order.
    has_stream = True

    def prepare(self, array: Any, is_output: bool) -> Any:
        if type(array) is not self.namespace.ndarray and hasattr(array, "mask"):
            raise TypeError("a masked array would lose its mask. Pass its `filled` values")
        dtype = array.dtype
        if dtype.kind not in "biuf" and dtype.name != "bfloat16" or dtype.itemsize > 8:
            raise TypeError(f"an array of {dtype} is not one of booleans, integers or our floats")
        if is_output and not array.flags.writeable:
            raise ValueError("an array that the call would write is read-only")
        if not (dtype.isnative and array.flags.aligned):
            if is_output:
                raise ValueError("`out` must be aligned, and have this machine's byte order")
            array = array.astype(dtype.newbyteorder("="))
        # bfloat16 is from the package ml_dtypes, and NumPy exports only types of its own.
        return array if dtype.kind in "biuf" else (array.view("uint16"), "bfloat16")

    def empty(self, shape: tuple[int, ...], dtype: str, like: Any) -> Any:
        if dtype == "bfloat16" and "ml_dtypes" not in sys.modules:
            raise TypeError("NumPy has no bfloat16 until you import ml_dtypes")
        return self.namespace.empty(shape, dtype)


class CuPy(Library):
    has_stream = True

    def __init__(self, namespace: Any) -> None:
        super().__init__(namespace)
        self.kept_streams: dict[int, Any] = {}

    def prepare(self, array: Any, is_output: bool) -> Any:
        return array

    def stream(self, ordinal: int) -> int:
        return int(self.namespace.cuda.get_current_stream(ordinal).ptr)

    def keep_stream(self, like: Any) -> None:
        stream = self.namespace.cuda.get_current_stream(like.device.id)
        self.kept_streams[stream.ptr] = stream

    def empty(self, shape: tuple[int, ...], dtype: str, like: Any) -> Any:
        with like.device:
            return self.namespace.empty(shape, dtype)

    def asarray(self, values: Sequence[Any], like: Any) -> Any:
        with like.device:
            return self.namespace.asarray(values, "int64" if is_empty(values) else None)


class PyTorch(Library):
    has_stream = True
    has_table = True

    def __init__(self, namespace: Any) -> None:
        super().__init__(namespace)
        # Asking PyTorch for a `Stream` takes about as long as the rest of a call.
        self.streams: dict[tuple[int, int], Any] = {}
        # Where a graph breaks, `torch.compile` takes each Python function that runs next. That
        # must not include these. `torch.compiler.disable` would import the whole compiler.
        frames = namespace._C._dynamo.eval_frame
        skip = frames._FrameExecStrategy(frames._FrameAction.SKIP, frames._FrameAction.SKIP)
        for method in (self.prepare, self.stream, self.guards, self.empty, self.asarray):
            frames.set_code_exec_strategy(method.__code__, skip)

    def prepare(self, array: Any, is_output: bool) -> Any:
        torch = self.namespace
        if array.requires_grad:
            if torch.is_grad_enabled():
                raise RuntimeError(NEEDS_GRADIENT)
            array = array.detach()
        if not has_memory(array):
            raise TypeError(
                "this tensor has no dense memory of its own. It may be sparse, fake or freed, "
                "or a wrapper such as `vmap` and `DTensor` make"
            )
        duals = torch.autograd.forward_ad
        if duals._current_level >= 0 and duals.unpack_dual(array).tangent is not None:
            raise RuntimeError(NEEDS_GRADIENT)
        if self.is_tracing():
            raise RuntimeError("a trace would miss Warpwright's calls. Use `torch.compile`")
        if is_output:
            if array.is_neg():
                raise ValueError("`out` must not be a negated view")
            # Autograd then refuses a backward pass that had saved the old values.
            torch.autograd.graph.increment_version(array)
        # DLPack has no way to say that the elements stand for their negatives.
        return array.resolve_neg() if array.is_neg() else array

    def is_tracing(self) -> bool:
        torch = self.namespace
        if torch._C._len_torch_dispatch_stack() == 0:
            return bool(torch._C._is_tracing())
        proxies = sys.modules.get("torch.fx.experimental.proxy_tensor")
        return proxies is not None and proxies.get_proxy_mode() is not None

    def stream(self, ordinal: int) -> int:
        return int(self.namespace.cuda.current_stream(ordinal).cuda_stream)

    def guards(self, array: Any, ordinal: int, stream: int) -> bool:
        # PyTorch's allocator can delay the reuse of its own memory, but not of what it borrows.
        if not array.untyped_storage().resizable():
            return False
        key = ordinal, stream
        if key not in self.streams:
            self.streams[key] = self.namespace.cuda.current_stream(ordinal)
        array.record_stream(self.streams[key])
        return True

    def empty(self, shape: tuple[int, ...], dtype: str, like: Any) -> Any:
        return like.new_empty(shape, dtype=getattr(self.namespace, dtype))

    def asarray(self, values: Sequence[Any], like: Any) -> Any:
        return tensor_of(self.namespace, values, like.device)


NEEDS_GRADIENT = (
    "Warpwright has no gradients, and this tensor needs one. "
    "Pass `tensor.detach()`, or call it under `torch.no_grad()`"
)


def has_memory(tensor: Any) -> bool:
    try:
        is_allocated = tensor.untyped_storage().data_ptr() != 0 or tensor.numel() == 0
        return is_allocated and not tensor.is_nested
    except RuntimeError:
        return False


def is_empty(values: Any) -> bool:
    """Whether a list has no numbers at any depth. We take it for integers, and not for floats."""
    return isinstance(values, list | tuple) and all(is_empty(value) for value in values)


def tensor_of(torch: Any, values: Sequence[Any], device: Any) -> Any:
    """A list as a tensor. Python's floats keep their 64 bits, as they do in NumPy."""
    tensor = torch.tensor(values, device="cpu")
    if tensor.is_floating_point():
        dtype = torch.int64 if is_empty(values) else torch.float64
        tensor = torch.tensor(values, dtype=dtype, device="cpu")
    return tensor.to(device)


def library_of(of_array: type, get_namespace: Callable[[], Any] | None) -> Library:
    """The one object for an array's library, however many classes of arrays that has.

    It takes no array, since `torch.compile` would trace a function that has a tensor.
    """
    for name, class_name, kind in KNOWN:
        if name in sys.modules and issubclass(of_array, getattr(sys.modules[name], class_name)):
            return _LIBRARIES.setdefault(name, kind(sys.modules[name]))
    if get_namespace is None:
        raise TypeError(f"{of_array} has no `__array_namespace__` to make a result with")
    namespace = get_namespace()
    return _LIBRARIES.setdefault(namespace, Library(namespace))


_LIBRARIES: dict[object, Library] = {}
KNOWN: list[tuple[str, str, type[Library]]] = [
    ("torch", "Tensor", PyTorch),
    ("cupy", "ndarray", CuPy),
    ("numpy", "ndarray", NumPy),
]
