"""The helper's side of rehearsing a call or a script. It is of no use afterwards, and is replaced."""

import threading
import warnings
from collections.abc import Callable

from fptc_tui.predict.helper import native_files
from fptc_tui.predict.helper.channel import Channel
from fptc_tui.predict.helper.messages import At, Perform, Performed
from fptc_tui.predict.helper.shadow import Shadow
from fptc_tui.predict.rehearsal.code import Performance


def perform(
    channel: Channel, shadow: Shadow, code: Callable[[], object], order: Perform, importing: float
) -> None:
    turn = threading.Lock()

    def send(message: object) -> None:
        with turn:  # the watcher's thread speaks too
            channel.send(message)

    native_files.redirect(shadow)
    performance = Performance(
        code,
        order.machine,
        order.deadline,
        importing,
        report=lambda work: send(Performed(work, shadow.writes(), ended=False)),
        tell=lambda place: send(At(place)),
    )
    works, writes = performance.works(), shadow.writes()
    warnings.simplefilter("ignore")  # the code may have made them errors
    for work in works:
        send(Performed(work, writes, True, performance.stop))
