"""The process that fits. It takes orders on standard input, and keeps no results."""

import gc
import os
import signal
import sys
import time
import warnings
from functools import cache
from typing import Any

import msgspec
import numpy as np
from threadpoolctl import threadpool_info

from fptc_store import Dataset, Guess, Store, Timing
from fptc_tui.data import synthetic
from fptc_tui.data.options import ReadOptions
from fptc_tui.errors import InputError
from fptc_tui.measure import limits
from fptc_tui.measure.paper_models import paper_model
from fptc_tui.measure.process import STOP_SIGNALS, cause_of, die_with
from fptc_tui.predict.answering import answer
from fptc_tui.predict.core.spec import measure
from fptc_tui.predict.methods.choice import Question
from fptc_tui.study.messages import Describe, FitDataset, FitSynthetic, OnDataset, Order, Reply


@cache
def _threads() -> int:
    return max((pool["num_threads"] for pool in threadpool_info()), default=1)


def _timed_fit(model: Any, X: Any, y: Any, round_: int) -> Reply:
    cpu_start, start = time.process_time(), time.perf_counter()
    model.fit(X, y)
    seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
    iterative = hasattr(model, "n_iter_")
    count = int(np.max(model.n_iter_)) if iterative else len(model.estimators_)
    timing = Timing(
        round_,
        features=X.shape[1],
        rows=X.shape[0],
        at=time.time(),
        seconds=seconds,
        count=count,
        cpu_seconds=cpu_seconds,
        load=round(limits.load(), 2),
        threads=_threads(),
        hit_max_iter=iterative and count >= model.max_iter,
    )
    return Reply(timing=timing)


class _Shelf:
    """The one dataset in memory."""

    def __init__(self) -> None:
        self._held: tuple[Dataset, Any] | None = None

    def read(self, source: str, options: ReadOptions) -> tuple[Dataset, Any]:
        from fptc_tui.data.load import load  # a calibration has no use for pandas

        self._held = None
        loaded = load(source, options, "classification")
        self._held = loaded.record(), loaded
        return self._held

    def data_of(self, order: OnDataset) -> tuple[Any, Any]:
        if self._held and self._held[0].digest == order.dataset.digest:
            dataset, loaded = self._held
        else:
            dataset, loaded = self.read(order.dataset.source, order.options)
        if dataset.digest != order.dataset.digest:
            raise InputError(f"{dataset.source}: it changed during the run. Evaluate it again.")
        return loaded.X, loaded.y


def _obey(order: Order, shelf: _Shelf) -> Reply:
    if isinstance(order, Describe):
        dataset, loaded = shelf.read(order.source, order.options)
        return Reply(dataset=dataset, notes=loaded.notes[:1])
    if isinstance(order, FitSynthetic):
        protocol = order.protocol
        model = paper_model(order.model, order.round, protocol.trees, protocol.max_iter)
        return _timed_fit(
            model, *synthetic.draw(protocol, order.round, order.features, order.rows), order.round
        )
    if isinstance(order, FitDataset):
        return _timed_fit(paper_model(order.model, order.round), *shelf.data_of(order), order.round)
    spec = measure(paper_model(order.model), *shelf.data_of(order))
    found = answer(Question(spec, Store(), "probe")).estimate()
    # A probe that simply ran the fit predicted nothing.
    method = "measured" if found.measured else found.method
    return Reply(guess=Guess(found.seconds, found.low, found.high, method))


def _warm_up() -> None:
    X = np.random.default_rng(0).normal(size=(60, 5))
    for name in ("logreg", "forest"):
        paper_model(name, trees=3).fit(X, np.arange(60) % 2)
    # A full collection walks every imported object, and would land inside some fit's time.
    gc.freeze()


def main() -> None:
    die_with(int(sys.argv[1]))
    # Schedulers signal every process of a job. The runner decides; a dead worker would pass for a crash.
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    replies = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)
    warnings.simplefilter("ignore")
    _warm_up()
    shelf = _Shelf()
    replies.write(b"{}\n")
    for line in sys.stdin.buffer:
        try:
            reply = _obey(msgspec.json.decode(line, type=Order), shelf)
        except InputError as error:
            reply = Reply(refusal=str(error))
        except Exception as error:
            reply = Reply(failure=cause_of(error))
        replies.write(msgspec.json.encode(reply) + b"\n")


if __name__ == "__main__":
    main()
