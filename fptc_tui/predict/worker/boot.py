"""The worker's start, in the sandbox that its supervisor has built."""

import os
import socket
import sys
from contextlib import suppress
from pathlib import Path

from fptc_tui.predict.worker.channel import Channel
from fptc_tui.sandbox.inside import Sandbox


def main() -> None:
    channel, output = map(int, sys.argv[2:4])
    for descriptor in (channel, output):
        os.set_inheritable(descriptor, False)
    with suppress(OSError):  # if memory runs out, we go before the user's work
        Path("/proc/self/oom_score_adj").write_text("1000")
    sandbox = Sandbox(sys.argv[1])
    sandbox.filter_calls()
    # Libraries try things as they are imported. joblib gives up its workers if it cannot make a semaphore.
    sandbox.open_shared_memory()
    from fptc_tui.predict.worker.server import preload, serve

    if "preload" in sys.argv[4:]:
        preload()
    serve(Channel(socket.socket(fileno=channel)), sandbox, output)


if __name__ == "__main__":
    main()
