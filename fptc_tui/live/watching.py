"""The process of `watch`. It becomes the script, so output, input, signals and exit status need no relay."""

import atexit
import builtins
import os
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType, TracebackType

import msgspec

from fptc_store import Store, StoreError
from fptc_store.submissions import Submission
from fptc_tui.live.display import display_for, writer_to
from fptc_tui.live.hooks import hooking
from fptc_tui.live.monitor import Deadline, Monitor
from fptc_tui.live.order import Order
from fptc_tui.live.outlining import Prospect
from fptc_tui.live.posting import Notice
from fptc_tui.live.progress import Progress
from fptc_tui.live.script_hooks import Recorder, hook_libraries
from fptc_tui.live.scripts import ScriptOutlines
from fptc_tui.live.steps import Step, cursor, roots
from fptc_tui.predict.script import Script
from fptc_tui.text import duration, plain

_INTERRUPTED = 130


def _exit_status(error: BaseException) -> int:
    if isinstance(error, SystemExit):
        return error.code % 256 if isinstance(error.code, int) else int(error.code is not None)
    return _INTERRUPTED if isinstance(error, KeyboardInterrupt) else 1


def _entries(trace: TracebackType | None) -> Iterator[TracebackType]:
    while trace:
        yield trace
        trace = trace.tb_next


def _report_without_our_frames() -> None:
    report, ours = sys.excepthook, f"{Path(__file__).parent}/"

    def hook(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        kept = None
        for entry in reversed(list(_entries(trace))):
            if not entry.tb_frame.f_code.co_filename.startswith((ours, "<frozen runpy")):
                kept = TracebackType(kept, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
        report(kind, error.with_traceback(kept), kept)

    sys.excepthook = hook


def _become(order: Order, source: bytes) -> None:
    """As `python SCRIPT` does. runpy would take `__main__` away before threads and exit handlers end."""
    path, main = str(Path(order.script).absolute()), ModuleType("__main__")
    loader = SourceFileLoader("__main__", path)
    vars(main).update(__file__=path, __loader__=loader, __builtins__=builtins, __cached__=None)
    sys.modules["__main__"], sys.argv[:] = main, [order.script, *order.arguments]
    sys.path.insert(0, str(home := Path(path).resolve().parent))
    for name in sys.modules.keys() - {"__main__", *sys.builtin_module_names}:
        if (home / f"{name}.py").exists():  # the script's own module must win over one that we have imported
            del sys.modules[name]
    exec(compile(source, path, "exec", dont_inherit=True), vars(main))


def _submission_of(order: Order) -> Submission | None:
    with suppress(StoreError):
        return Store(order.store).submissions.find_open(order.job_id)
    return None


class _Watch:
    def __init__(self, order: Order, source: bytes) -> None:
        self._order, self._write, self._pid = order, writer_to(sys.stderr), os.getpid()
        self._submission = _submission_of(order)
        allocation = self._submission.allocation if self._submission else None
        subject = Script(order.script, order.arguments).subject
        self._notice = Notice(order.store, order.name, order.deadline, order.job_id, allocation, subject)
        self._outlines, self._hooks = ScriptOutlines(order, source), ExitStack()
        self._monitor: Monitor | None = None
        self.exit_status = 0

    def _say(self, message: str) -> None:
        self._write(f"fptc-tui: {plain(message)}\n")

    def _rehearsing(self) -> None:
        self._say(f"Rehearsing {self._order.name} first, for at most {duration(self._order.budget)}.")
        with suppress(StoreError):
            self._notice.post(Progress(0.0, current="rehearsing"), [])

    def begin(self) -> None:
        order, prospect = self._order, None
        try:
            self._notice.post(Progress(0.0), [])
        except StoreError as error:
            self._say(f"This job will not be listed. {error}")
        with suppress(Exception):
            priced = self._submission and msgspec.json.decode(self._submission.prospect, type=Prospect | None)
            prospect = self._outlines.prospect(self._say, self._rehearsing, priced or None)
        self._hooks.enter_context(hooking())
        hook_libraries()
        root = Step("", "script", recorder=Recorder(Store(order.store), order.name, self._say))
        monitor = Monitor(root, self._notice, lambda: prospect, display_for(order.name), self._say)
        self._monitor = root.monitor = monitor
        monitor.deadlines += (
            [Deadline(order.name, order.deadline, monitor.progress)] if order.deadline else []
        )
        roots.append(root)
        cursor.step = root
        monitor.start(quietly=False)

    def end(self) -> None:
        if os.getpid() != self._pid:
            return
        with suppress(Exception):
            for stream in (sys.stdout, sys.stderr):
                stream.flush()
        with suppress(Exception):
            if not (monitor := self._monitor):
                self._notice.end(Progress(0.0), [], "failed", self.exit_status)
                return
            if not self.exit_status:
                self._outlines.keep(monitor.root.ended, time.monotonic() - monitor.root.began)
            monitor.stop(not self.exit_status, self.exit_status)


def main() -> None:
    order = Order.read(sys.argv[1:])
    source = Path(order.script).read_bytes()
    watch = _Watch(order, source)
    atexit.register(watch.end)  # the first, so it runs after the script's own, and after its threads
    try:
        with suppress(Exception):
            watch.begin()
        _become(order, source)
    except BaseException as error:
        watch.exit_status = _exit_status(error)
        _report_without_our_frames()
        raise


if __name__ == "__main__":
    main()
