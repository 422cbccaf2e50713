"""The worker's side of rehearsing a call or a script. It is of no use afterwards, and is replaced."""

import os
import sys
import threading
import traceback
import warnings
from collections.abc import Callable
from contextlib import suppress

from fptc_tui.instrument.registry import unlogged
from fptc_tui.instrument.stack import without_our_frames
from fptc_tui.log import swallowing
from fptc_tui.predict.rehearsal.order import RehearsalOrder
from fptc_tui.predict.rehearsal.running.blocked import BlockedLog
from fptc_tui.predict.rehearsal.running.run import RehearsalRun
from fptc_tui.predict.worker.channel import Channel
from fptc_tui.predict.worker.messages import BlockedSoFar, LineReached, Rehearsed
from fptc_tui.sandbox.inside import Sandbox


def _send_output(to: int, with_standard_output: bool) -> None:
    for stream in (sys.__stdout__, sys.__stderr__):
        with suppress(OSError, ValueError):  # the code may have closed it
            stream.flush()  # type: ignore[union-attr]
    for descriptor in (1, 2) if with_standard_output else (2,):
        os.dup2(to, descriptor)


def rehearse(
    channel: Channel,
    sandbox: Sandbox,
    code: Callable[[], object],
    order: RehearsalOrder,
    output: int,
) -> None:
    turn, ours = threading.Lock(), os.getpid()

    def send(message: object) -> None:
        if os.getpid() == ours:  # and not a child that the code has forked
            with turn:  # other threads of ours speak too
                channel.send(message)

    blocked, nowhere = BlockedLog(sandbox, lambda found: send(BlockedSoFar(found))), os.dup(2)
    run = RehearsalRun(
        code,
        order,
        blocked,
        report=lambda work: send(Rehearsed(work, sandbox.writes(), ended=False)),
        tell=lambda place: send(LineReached(place)),
    )
    _send_output(output, order.show_output)
    sys.stdout.reconfigure(line_buffering=order.show_output)  # type: ignore[union-attr]
    works, writes = run.works(), sandbox.writes()
    if order.show_output and run.stop and isinstance(run.error, Exception):
        with swallowing("printing the code's error"):
            traceback.print_exception(without_our_frames(run.error), file=sys.__stderr__)
    _send_output(nowhere, True)
    warnings.simplefilter("ignore")  # the code may have made them errors
    with unlogged():
        for work in works:
            send(Rehearsed(work, writes, True, run.stop, run.unseen_gate))
