"""The worker's loop."""

import gc
import os
import pickle
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from fptc_tui import log
from fptc_tui.errors import InputError
from fptc_tui.instrument.stack import is_users
from fptc_tui.measure.process import cause_of
from fptc_tui.predict.rehearsal import listener
from fptc_tui.predict.rehearsal.calls import late
from fptc_tui.predict.rehearsal.order import RehearsalOrder
from fptc_tui.predict.worker.channel import Channel
from fptc_tui.predict.worker.environment import Environment
from fptc_tui.predict.worker.messages import CannotTry, Idle, Load, Probe, ScoreOrder
from fptc_tui.predict.worker.pickling import own_source
from fptc_tui.predict.worker.rehearse import rehearse
from fptc_tui.sandbox.inside import Sandbox


class _Sources(dict[str, int]):
    _modules = 0

    def updated(self) -> dict[str, int]:
        if self._modules != len(sys.modules):
            self._modules = len(sys.modules)
            for file in filter(None, map(own_source, list(sys.modules.values()))):
                with suppress(OSError):
                    self.setdefault(file, os.stat(file).st_mtime_ns)  # noqa: PTH116
        return dict(self)


def preload() -> None:
    """Import what a probe needs, which a small budget cannot wait for. A script imports for itself."""
    import sklearn.ensemble  # noqa: F401 (with it come most estimators)

    import fptc_tui.predict.worker.attempts  # noqa: F401

    late.estimators(), late.boosters(), late.loops()
    Environment.here()  # under an overlay, threadpoolctl finds a library loaded earlier only if it did before


def serve(channel: Channel, sandbox: Sandbox, output: int) -> None:
    """Answer the caller's orders."""
    listener.install()
    sources, surroundings, usual_warnings = _Sources(), Environment.bare(), list(warnings.filters)
    model: Any = None
    enter: Callable[[], None] = sandbox.clear
    # A full collection walks every imported object, and would land inside some trial's time.
    gc.freeze()
    channel.send(Idle(sources.updated(), protection=sandbox.protection))
    while True:
        order, refusal, failure = channel.receive(), None, None
        warnings.simplefilter("ignore")
        try:
            if isinstance(order, Load):
                surroundings = order.surroundings
                wanted = [*order.paths, *(each for each in surroundings.import_path if is_users(f"{each}/"))]
                enter = partial(sandbox.enter, surroundings.folder, surroundings.environment, wanted)
                enter()
                surroundings.adopt()
                model = pickle.loads(order.model)
            elif isinstance(order, RehearsalOrder):
                sandbox.seal()
                warnings.filters[:] = usual_warnings  # type: ignore[index]
                with surroundings.joblib():
                    rehearse(channel, sandbox, model, order, output)
            elif isinstance(order, ScoreOrder):
                from fptc_tui.predict.worker.scoring import scored  # which needs scikit-learn

                with surroundings.joblib():
                    channel.send(scored(model, order, sandbox, surroundings.folder))
            else:
                from fptc_tui.predict.worker.attempts import Attempts  # which needs scikit-learn

                with surroundings.joblib():
                    Attempts(channel, sandbox, enter, surroundings.folder, model, order).run()
        except InputError as error:
            refusal = str(error)
        except CannotTry as error:
            failure = str(error)
        except (Exception, SystemExit) as error:
            log.fault("the worker", error)
            failure = cause_of(error)
        channel.send(Idle(sources.updated(), refusal, failure, sandbox.protection))
        if isinstance(order, Probe | ScoreOrder):
            model = order = None
            sandbox.clear()
            gc.collect()
