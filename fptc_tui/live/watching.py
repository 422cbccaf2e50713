"""The process of `watch`. It becomes the script, so output, input, signals and exit status need no relay."""

import atexit
import builtins
import errno
import os
import sys
import time
from contextlib import ExitStack, suppress
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType

import msgspec

from fptc_store import Store, StoreError
from fptc_store.submissions import Submission
from fptc_tui.live.display import display_for, writer_to
from fptc_tui.live.hiding import UNSEEN, hidden
from fptc_tui.live.hooks import hooking
from fptc_tui.live.monitor import Deadline, Monitor
from fptc_tui.live.order import Order
from fptc_tui.live.outlining import Prospect
from fptc_tui.live.posting import Notice
from fptc_tui.live.progress import Progress
from fptc_tui.live.script_hooks import Recorder, hook_libraries
from fptc_tui.live.scripts import ScriptOutlines
from fptc_tui.live.steps import Step, cursor, roots
from fptc_tui.predict.script import Script, put_on_path
from fptc_tui.text import duration, plain

_INTERRUPTED = 130
_DISK_FULL = "It could not write its output or a file: the disk is full, or a quota is reached."


def _exit_status(error: BaseException) -> int:
    if isinstance(error, SystemExit):
        return error.code % 256 if isinstance(error.code, int) else int(error.code is not None)
    return _INTERRUPTED if isinstance(error, KeyboardInterrupt) else 1


@hidden
def _become(order: Order, source: bytes, loaded: set[str]) -> None:
    """Do as `python SCRIPT` does. runpy would take `__main__` away before threads and exit handlers end."""
    path, main = os.path.join(os.getcwd(), order.script), ModuleType("__main__")  # noqa: PTH109, PTH118
    vars(main).update({"__annotations__": {}} if sys.version_info < (3, 14) else {}, __builtins__=builtins)
    vars(main).update({"__cached__": None} if sys.version_info < (3, 15) else {}, __file__=path)
    main.__loader__ = SourceFileLoader("__main__", path)
    sys.modules["__main__"], sys.argv[:] = main, [order.script, *order.arguments]
    sys.orig_argv[:] = [sys.orig_argv[0], *sys.argv]
    put_on_path(path, loaded)
    with UNSEEN:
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

    def fail(self, error: BaseException) -> None:
        self.exit_status = _exit_status(error)
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            self._notice.cause = _DISK_FULL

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


@hidden
def main(loaded: set[str]) -> None:
    """`loaded` are the modules that Python had imported before ours."""
    order = Order.read(sys.argv[1:])
    source = Path(order.script).read_bytes()
    watch = _Watch(order, source)
    atexit.register(watch.end)  # the first, so it runs after the script's own, and after its threads
    try:
        with suppress(Exception):
            watch.begin()
    except KeyboardInterrupt:
        watch.exit_status = _INTERRUPTED
        sys.exit(_INTERRUPTED)
    with UNSEEN:
        try:
            _become(order, source, loaded)
        except BaseException as error:
            watch.fail(error)
            raise
