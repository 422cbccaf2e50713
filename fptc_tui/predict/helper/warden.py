"""The helper's parent. When the caller lets go or dies, it kills all that the helper started, and tidies up.

The helper cannot do that itself, as a fit may hold Python's lock for hours. Nor can the kernel's signal on
a parent's death, which comes when the starting *thread* ends, and spares grandchildren.
"""

import os
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress

from fptc_tui.measure.process import STOP_SIGNALS, adopt_orphans, python_module

_POLL_MILLISECONDS = 200


def _kill_descendants(helper: subprocess.Popen[bytes]) -> None:
    import psutil

    with suppress(ProcessLookupError, PermissionError):
        os.killpg(helper.pid, signal.SIGKILL)
    helper.wait()
    while others := psutil.Process().children(recursive=True):
        for process in others:
            with suppress(psutil.Error):
                process.kill()
        with suppress(ChildProcessError):
            os.wait()


def main() -> None:
    caller, lifeline, channel = map(int, sys.argv[1:4])
    adopt_orphans()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    stopped: list[int] = []
    for number in STOP_SIGNALS:
        signal.signal(number, lambda number, _: stopped.append(number))
    scratch = os.path.realpath(tempfile.mkdtemp(prefix="fptc-trials-"))
    try:
        line = python_module(
            "fptc_tui.predict.helper.boot", str(os.getpid()), str(channel), scratch, sys.argv[4]
        )
        helper = subprocess.Popen(line, pass_fds=[channel], process_group=0)
        os.close(channel)
        poller = select.poll()
        poller.register(lifeline, select.POLLIN)
        # The caller's forked children may hold its end of the lifeline open, hence the look at our parent.
        while helper.poll() is None and os.getppid() == caller and not stopped:
            if poller.poll(_POLL_MILLISECONDS):
                break
        _kill_descendants(helper)
        with suppress(OSError):
            socket.socket(fileno=lifeline).sendall(str(helper.returncode).encode())
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    main()
