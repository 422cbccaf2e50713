"""The helper's loop."""

import gc
import os
import pickle
import sys
import warnings
from contextlib import suppress
from typing import Any

import sklearn.ensemble  # noqa: F401 (with it come most estimators, which a small budget cannot wait for)

from fptc_tui.errors import InputError
from fptc_tui.measure.process import cause_of
from fptc_tui.predict.helper.attempts import Attempts, CannotTry
from fptc_tui.predict.helper.channel import Channel
from fptc_tui.predict.helper.messages import Idle, Load, Perform
from fptc_tui.predict.helper.packing import own_source
from fptc_tui.predict.helper.performing import perform
from fptc_tui.predict.helper.shadow import Shadow
from fptc_tui.predict.helper.surroundings import Surroundings
from fptc_tui.predict.rehearsal import hooks


class _Sources(dict[str, int]):
    _modules = 0

    def updated(self) -> dict[str, int]:
        if self._modules != len(sys.modules):
            self._modules = len(sys.modules)
            for file in filter(None, map(own_source, list(sys.modules.values()))):
                with suppress(OSError):
                    self.setdefault(file, os.stat(file).st_mtime_ns)  # noqa: PTH116
        return dict(self)


def serve(channel: Channel, shadow: Shadow, walled: bool, importing: float) -> None:
    """`importing` is the seconds that this process took to start."""
    hooks.install()
    sources, surroundings = _Sources(), Surroundings.here()
    model: Any = None
    # A full collection walks every imported object, and would land inside some trial's time.
    gc.freeze()
    channel.send(Idle(sources.updated(), walled=walled))
    while True:
        order, refusal, failure = channel.receive(), None, None
        warnings.simplefilter("ignore")
        try:
            if isinstance(order, Load):
                surroundings = order.surroundings
                surroundings.adopt(shadow.temporary)
                shadow.enter(surroundings.folder)
                model = pickle.loads(order.model)
            elif isinstance(order, Perform):
                shadow.enter(surroundings.folder, for_real=True)
                with surroundings.joblib():
                    perform(channel, shadow, model, order, importing)
            else:
                with surroundings.joblib():
                    Attempts(channel, shadow, walled, surroundings.folder, model, order).run()
        except InputError as error:
            refusal = str(error)
        except CannotTry as error:
            failure = str(error)
        except (Exception, SystemExit) as error:
            failure = cause_of(error)
        shadow.enter(surroundings.folder)  # out of the real folder, which the caller may now remove
        channel.send(Idle(sources.updated(), refusal, failure, walled))
        if not isinstance(order, Load):
            model = None
            shadow.clear()
            gc.collect()
