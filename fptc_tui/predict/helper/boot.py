"""The helper's start. It confines itself first, as Landlock binds only the threads that come after."""

import os
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path

from fptc_tui.measure.process import die_with
from fptc_tui.predict.helper.channel import Channel
from fptc_tui.predict.helper.shadow import Shadow
from fptc_tui.predict.helper.wall import raise_wall


def main() -> None:
    start = time.monotonic()
    die_with(int(sys.argv[1]))
    channel, scratch = socket.socket(fileno=int(sys.argv[2])), Path(sys.argv[3])
    channel.set_inheritable(False)
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text(
            "1000"
        )  # if memory runs out, we go before the user's work
    os.chdir(scratch)
    walled, shadow = raise_wall(scratch, network=sys.argv[4] == "True"), Shadow(scratch)
    shadow.install()
    from fptc_tui.predict.helper.server import serve

    serve(Channel(channel), shadow, walled, time.monotonic() - start)


if __name__ == "__main__":
    main()
