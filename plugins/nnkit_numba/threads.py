"""The engine's threads, which wait for each other by spinning."""

import ctypes
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np

from nnkit.threads import MAX_THREADS, allowed_threads
from nnkit_numba.machine import INT64, call_address, compiled, finished, new_function

PRODUCTS_PER_THREAD = 1_500_000  # in one step; with fewer, waiting for each other costs more
WINDOW = 0.05  # seconds of work by which a team is judged; some clocks tick only 64 times a second
SPINS = 20_000  # after which the awaited thread may have no core, and is offered this one


class Team:
    """The calling thread and its helpers. `wait(arguments)` returns once all have called it."""

    def __init__(self, products: int, teams: int = 1, most: int = MAX_THREADS) -> None:
        self.seconds = self.missed = 0.0  # at work; and how long its threads had no core meanwhile
        self.size = max(1, min(most, allowed_threads() // teams, products // PRODUCTS_PER_THREAD))
        self._helpers = ThreadPoolExecutor(self.size)
        # The count of arrivals, and a word that calls the wait off, alone on their cache line.
        self._words = np.zeros(32, np.int64)[8:10]
        self.wait = compiled("wait", _wait)
        self.arguments = np.array([self._words.ctypes.data, self.size, _pause_address()], np.int64)

    @contextmanager
    def helping(self, work: Callable[[int], None]) -> Iterator[None]:
        """Each helper does `work` with its number, while the caller does the share of thread 0."""
        self._words[:], futures = 0, []
        started, used = time.perf_counter(), time.process_time()
        try:
            for thread in range(1, self.size):
                futures.append(self._helpers.submit(work, thread))
            yield
        finally:
            self._words[1] = 1  # after an error, no helper may wait for a thread that never comes
            for future in futures:
                future.result()
            self.seconds += (seconds := time.perf_counter() - started)
            self.missed += self.size * seconds - (time.process_time() - used)


class Pace:
    """How many threads to use. One that must share its core holds up all the others.

    It goes by the clock, which is allowed because no result depends on the number of threads.
    """

    def __init__(self) -> None:
        self._most, self._until = MAX_THREADS, 0.0

    @property
    def threads(self) -> int:
        return self._most if time.perf_counter() < self._until else MAX_THREADS

    def watch(self, team: Team) -> None:
        if team.seconds > WINDOW:
            if team.size > 1 and team.missed > team.seconds / 3:
                # The next try comes so late that trying costs little.
                self._most, self._until = team.size // 2, time.perf_counter() + 15 * team.seconds
            team.seconds = team.missed = 0.0


def _wait() -> str:
    b = new_function(INT64.as_pointer())
    address, size, pause = (b.load(b.gep(b.function.args[0], [INT64(i)])) for i in range(3))
    counter = b.inttoptr(address, INT64.as_pointer())
    rounds = b.udiv(b.atomic_rmw("add", counter, INT64(1), "acq_rel"), size)
    goal, start = b.mul(b.add(rounds, INT64(1)), size), b.block
    spin, done = b.append_basic_block(), b.append_basic_block()
    b.branch(spin)
    b.position_at_end(spin)
    spins = b.phi(INT64)
    spins.add_incoming(INT64(0), start)
    with b.if_then(b.icmp_signed(">", spins, INT64(SPINS)), likely=False):
        call_address(b, pause, INT64(0))
    count, is_off = (b.load_atomic(b.gep(counter, [INT64(i)]), "acquire", 8) for i in (0, 1))
    spins.add_incoming(b.add(spins, INT64(1)), b.block)
    is_early = b.and_(b.icmp_signed("<", count, goal), b.icmp_signed("==", is_off, INT64(0)))
    b.cbranch(is_early, spin, done)
    b.position_at_end(done)
    return finished(b)


def _pause_address() -> int | None:
    """Of a function that, called with 0, lets another thread run."""
    if sys.platform == "win32":
        function = ctypes.windll.kernel32.Sleep
    else:
        function = ctypes.CDLL(None).sched_yield
    return ctypes.cast(function, ctypes.c_void_p).value
