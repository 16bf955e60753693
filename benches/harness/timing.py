"""Times both sides of a case on the GPU's own clock."""

import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import torch

from ours import Call

ROUNDS = 9
JOBS_IN_A_ROUND = 20


@dataclass
class Case:
    """The calls of one round for each side. A peer with several forms is judged by its fastest."""

    ours: Sequence[Call]
    peer: str
    forms: Sequence[Sequence[Call]]
    # Raises unless both sides' last results are right.
    check: Callable[[], None]
    # Runs before each round of a side, untimed. Our side is 0.
    prepare: Callable[[int], None] = lambda _: None


@dataclass
class Timing:
    """Microseconds a call, for each round."""

    case: str
    ours: list[float]
    peer: str
    theirs: list[float]
    host_us: float | None = None


@dataclass
class Attempt:
    gpu_us: float
    host_us: float
    # Whether the GPU was still in its delay when all had been enqueued.
    was_held: bool


def held_or_not(work: Call, delay_cycles: int) -> Attempt:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    torch.cuda._sleep(delay_cycles)
    start.record()
    began = time.perf_counter()
    work()
    enqueued = time.perf_counter()
    end.record()
    was_held = not start.query()
    end.synchronize()
    return Attempt(start.elapsed_time(end) * 1e3, (enqueued - began) * 1e6, was_held)


def behind_a_delay(work: Call, prepare: Call = lambda: None) -> Attempt:
    """Times `work`. The GPU is held until all of it is enqueued."""
    for doubling in range(12):
        prepare()
        if (attempt := held_or_not(work, 2_000_000 << doubling)).was_held:
            return attempt
    raise RuntimeError("a timed call waits for the GPU")


def call_each(calls: Sequence[Call]) -> None:
    for call in calls:
        call()


def one_round(calls: Sequence[Call], prepare: Call) -> float:
    return behind_a_delay(partial(call_each, calls), prepare).gpu_us / len(calls)


def measure(name: str, case: Case) -> Timing:
    sides: list[Sequence[Call]] = [case.ours, *case.forms]
    for side in sides:
        side[0]()
    rounds = [
        [one_round(side, partial(case.prepare, i)) for i, side in enumerate(sides)]
        for _ in range(ROUNDS)
    ]
    ours, *forms = (list(times) for times in zip(*rounds, strict=True))
    case.check()
    ten_calls = partial(call_each, [case.ours[0]] * 10)
    host_us = min(behind_a_delay(ten_calls).host_us for _ in range(3)) / 10
    return Timing(name, ours, case.peer, min(forms, key=statistics.median), host_us)


def job_microseconds(job: Call, calls_for_each_wait: int = 1) -> float:
    """One round of a job, on the host's clock."""
    began = time.perf_counter()
    for _ in range(JOBS_IN_A_ROUND):
        call_each([job] * calls_for_each_wait)
        torch.cuda.synchronize()
    return (time.perf_counter() - began) * 1e6 / JOBS_IN_A_ROUND / calls_for_each_wait


def on_the_hosts_clock(name: str, ours: Call, theirs: Call, calls_for_each_wait: int = 1) -> Timing:
    """Times a whole job, with new results and PyTorch's wait after it."""
    microseconds = partial(job_microseconds, calls_for_each_wait=calls_for_each_wait)
    # With a default device, each use of a tensor on either side would go through a hook in Python.
    torch.set_default_device(None)
    rounds = [(microseconds(ours), microseconds(theirs)) for _ in range(1 + ROUNDS)][1:]
    torch.set_default_device("cuda")
    our_times, their_times = (list(times) for times in zip(*rounds, strict=True))
    return Timing(name, our_times, "eager PyTorch", their_times)
