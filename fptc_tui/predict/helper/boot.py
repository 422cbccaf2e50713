"""The helper's start, in the sandbox that its supervisor has built."""

import os
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path

from fptc_tui.predict.helper.channel import Channel
from fptc_tui.sandbox.inside import Sandbox


def main() -> None:
    start, (channel, output) = time.monotonic(), map(int, sys.argv[2:])
    for descriptor in (channel, output):
        os.set_inheritable(descriptor, False)
    with suppress(OSError):  # if memory runs out, we go before the user's work
        Path("/proc/self/oom_score_adj").write_text("1000")
    sandbox = Sandbox(sys.argv[1])
    from fptc_tui.predict.helper.server import serve

    sandbox.filter_calls()
    serve(Channel(socket.socket(fileno=channel)), sandbox, output, time.monotonic() - start)


if __name__ == "__main__":
    main()
