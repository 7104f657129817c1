"""CUDA graphs: the kernels of a call are recorded once, and then launched all together."""

import warnings
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Protocol

import torch
from torch import Tensor

WARM_UP_CALLS = 3  # They allocate what must last, and choose their kernels.

Call = Callable[[], object]


class Capturer(Protocol):
    def warm_up(self, call: Call) -> bool:
        """Makes the call, and says whether it made the host wait."""

    def capture(self, call: Call) -> Call:
        """Returns what replays it. Nothing has run on the device yet."""


class Graphs:
    """Replays a function for each set of shapes and plain values that comes up often.

    Such a function returns nothing, and changes lasting tensors in place. Whatever else varies
    between its calls must be an argument.
    """

    def __init__(self, capturer: Capturer | None) -> None:
        self._capturer = capturer
        self._calls: Counter[Hashable] = Counter()
        self.captured: dict[Hashable, tuple[list[object], Call]] = {}
        self.obstacle: str | None = None  # to a capture. All calls are then plain ones for good.

    def call(self, function: Callable[..., object], *arguments: object) -> None:
        if self._capturer is None or self.obstacle:
            function(*arguments)
            return
        key = function, *(each.shape if isinstance(each, Tensor) else each for each in arguments)
        self._calls[key] += 1
        if self._calls[key] <= WARM_UP_CALLS:
            has_waited = self._capturer.warm_up(lambda: function(*arguments))
            if has_waited and self._calls[key] == WARM_UP_CALLS:
                self.obstacle = "a block makes the host wait for the GPU"
            return
        if key not in self.captured:
            own = [each.clone() if isinstance(each, Tensor) else each for each in arguments]
            try:
                self.captured[key] = own, self._capturer.capture(lambda: function(*own))
            except torch.OutOfMemoryError:
                raise
            except RuntimeError as error:
                self.obstacle = str(error).splitlines()[0]
        if self.obstacle:  # By now the error has let go of the failed attempt's tensors.
            function(*arguments)
            return
        inputs, replay = self.captured[key]
        for lasting, given in zip(inputs, arguments, strict=True):
            if isinstance(lasting, Tensor) and isinstance(given, Tensor):
                lasting.copy_(given)
        replay()


class CudaCapturer:
    """Its graphs share their memory, since none leaves a result in it."""

    def __init__(self) -> None:
        self._stream, self._pool = torch.cuda.Stream(), torch.cuda.graph_pool_handle()

    def warm_up(self, call: Call) -> bool:
        with self._aside(), warnings.catch_warnings(record=True, action="always") as caught:
            torch.cuda.set_sync_debug_mode("warn")
            try:
                call()
            finally:
                torch.cuda.set_sync_debug_mode("default")
        return any("called a synchronizing" in str(each.message) for each in caught or ())

    def capture(self, call: Call) -> Call:
        graph = torch.cuda.CUDAGraph()
        # Left to itself, a capture that fails does not give the usual stream back.
        with self._aside(), torch.cuda.graph(graph, self._pool, self._stream):
            call()
        return graph.replay

    @contextmanager
    def _aside(self) -> Iterator[None]:
        self._stream.wait_stream(torch.cuda.current_stream())
        try:
            with torch.cuda.stream(self._stream):
                yield
        finally:
            torch.cuda.current_stream().wait_stream(self._stream)
