"""Progress on standard error: a bar on a terminal, and a line now and then in a log."""

import sys
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress

from anyorder.reports.tables import printable

_LOG_EVERY = 30.0  # seconds
_RATE_OVER = 300.0  # seconds


def say(message: str) -> None:
    with suppress(OSError):  # a closed or full log must not cost the results
        print(printable(message), file=sys.stderr, flush=True)


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


class Progress:
    """Counts work against a total that is an estimate until the work is over. This one shows nothing."""

    def __init__(self, unit: str = "") -> None:
        self.unit = unit
        self.done = 0
        self._stage = ""
        self._stage_end = 0.0
        self._later = 0.0
        self._samples: deque[tuple[float, int]] = deque()

    @property
    def total(self) -> int:
        return round(max(self._stage_end, self.done) + self._later)

    def stage(self, name: str, *, work: float, later: float = 0.0) -> None:
        """Begin a stage of about `work` units, with about `later` to come after it."""
        self._stage, self._stage_end, self._later = name, self.done + work, later
        self.advance(0)

    def expect(self, work: int) -> None:
        """This stage has at least `work` left."""
        self._stage_end = max(self._stage_end, self.done + work)

    def advance(self, work: int) -> None:
        self.done += work
        now = time.monotonic()
        # Work that arrives in a burst, from a cache or a finished pack, is one sample.
        if self._samples and now - self._samples[-1][0] < 0.5:
            self._samples[-1] = (self._samples[-1][0], self.done)
        else:
            self._samples.append((now, self.done))
        while len(self._samples) > 2 and now - self._samples[1][0] > _RATE_OVER:
            self._samples.popleft()
        self._show()

    def status(self) -> str:
        if not self.total:
            return f"{self._stage}: {self.done:,} {self.unit}"
        text = f"{self._stage}: {self.done:,} of about {self.total:,} {self.unit}"
        (start, first), (end, last) = self._samples[0], self._samples[-1]
        if last - first < 2:  # one unit may be the first of a whole finished batch
            return text
        return f"{text}, ETA {duration((self.total - self.done) * (end - start) / (last - first))}"

    def _show(self) -> None:
        pass


@contextmanager
def showing(unit: str, *, visible: bool) -> Iterator[Progress]:
    if not visible:
        yield Progress(unit)
        return
    from rich import progress as bars
    from rich.console import Console

    console = Console(stderr=True)
    bar = bars.Progress(
        bars.SpinnerColumn(),
        bars.BarColumn(bar_width=20),
        bars.TextColumn("{task.description}", markup=False),
        console=console,
        transient=True,
        redirect_stdout=False,
    )
    task = bar.add_task("", total=None)

    class Shown(Progress):
        logged = time.monotonic()

        def _show(self) -> None:
            if console.is_terminal:
                bar.update(task, description=self.status(), completed=self.done, total=self.total or None)
            elif time.monotonic() - self.logged > _LOG_EVERY:
                self.logged = time.monotonic()
                say(self.status())

    with bar if console.is_terminal else nullcontext():
        yield Shown(unit)
