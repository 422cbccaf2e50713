"""The helper's side of rehearsing a call or a script. It is of no use afterwards, and is replaced."""

import os
import sys
import threading
import traceback
import warnings
from collections.abc import Callable
from contextlib import suppress

from fptc_tui.predict.helper.channel import Channel
from fptc_tui.predict.helper.messages import At, BlockedSoFar, Perform, Performed
from fptc_tui.predict.rehearsal.blocked import BlockedLog
from fptc_tui.predict.rehearsal.code import Performance
from fptc_tui.predict.rehearsal.places import without_our_frames
from fptc_tui.sandbox.inside import Sandbox


def _send_output(to: int, with_standard_output: bool) -> None:
    for stream in (sys.__stdout__, sys.__stderr__):
        with suppress(OSError, ValueError):  # the code may have closed it
            stream.flush()  # type: ignore[union-attr]
    for descriptor in (1, 2) if with_standard_output else (2,):
        os.dup2(to, descriptor)


def perform(
    channel: Channel,
    sandbox: Sandbox,
    code: Callable[[], object],
    order: Perform,
    output: int,
    importing: float,
) -> None:
    turn, ours = threading.Lock(), os.getpid()

    def send(message: object) -> None:
        if os.getpid() == ours:  # and not a child that the code has forked
            with turn:  # other threads of ours speak too
                channel.send(message)

    blocked, nowhere = BlockedLog(sandbox, lambda found: send(BlockedSoFar(found))), os.dup(2)
    performance = Performance(
        code,
        order.machine,
        order.deadline,
        importing,
        blocked,
        report=lambda work: send(Performed(work, sandbox.writes(), ended=False)),
        tell=lambda place: send(At(place)),
    )
    _send_output(output, order.show_output)
    sys.stdout.reconfigure(line_buffering=order.show_output)  # type: ignore[union-attr]
    works, writes = performance.works(), sandbox.writes()
    if order.show_output and performance.stop and isinstance(performance.error, Exception):
        with suppress(Exception):
            traceback.print_exception(without_our_frames(performance.error), file=sys.__stderr__)
    _send_output(nowhere, True)
    warnings.simplefilter("ignore")  # the code may have made them errors
    for work in works:
        send(Performed(work, writes, True, performance.stop))
