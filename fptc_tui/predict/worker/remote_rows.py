"""The worker's stand-in for the caller's sampler. It asks only for the rows that a trial needs."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from fptc_tui.data.rows import library_of
from fptc_tui.predict.probing.sampler import Sample, as_matrix
from fptc_tui.predict.worker.channel import Channel
from fptc_tui.predict.worker.messages import Probe, SampleWanted

_BLOCK_CELLS = 1_000_000


def needs_blocks(X: Any) -> bool:
    """Say whether pickling all of it would copy it on the way."""
    if type(X) is np.ndarray:
        return not X.flags.forc
    return isinstance(X, np.memmap) or (library_of(X) == "polars" and hasattr(X, "vstack"))


def _joined(blocks: Iterator[Any], rows: int) -> Any:
    first = next(blocks)
    if not isinstance(first, np.ndarray):
        for block in blocks:
            first = first.vstack(block)  # polars keeps the blocks as they are
        return first
    whole, filled = np.empty_like(first, shape=(rows, *first.shape[1:])), len(first)
    whole[:filled] = first
    for block in blocks:
        whole[filled : filled + len(block)] = block
        filled += len(block)
    return whole


class RemoteRows:
    def __init__(
        self, channel: Channel, order: Probe, adapt: Callable[[dict[str, Any]], dict[str, Any]]
    ) -> None:
        self._channel, self._order, self._adapt = channel, order, adapt
        self._whole: Sample | None = None
        self._latest: dict[float, Sample] = {}

    def _ask(self, method: str, *arguments: Any) -> Any:
        self._channel.send(SampleWanted(method, arguments))
        given = self._channel.receive()
        return (
            replace(given, fit_params=self._adapt(given.fit_params)) if isinstance(given, Sample) else given
        )

    def _blocks(self) -> Iterator[Any]:
        shape = self._order.shape
        step = max(_BLOCK_CELLS // shape.features, 2)
        return (self._ask("block", start, start + step) for start in range(0, shape.rows, step))

    def sample(self, rows: float) -> Sample:
        if rows < self._order.shape.rows:
            if rows not in self._latest:
                self._latest.clear()
                self._latest[rows] = self._ask("sample", rows)
            return self._latest[rows]
        self._latest.clear()
        if self._whole is None and self._order.in_blocks:
            self._whole = replace(self.beside_rows(), X=_joined(self._blocks(), self._order.shape.rows))
        self._whole = self._whole or self._ask("sample", rows)
        return self._whole

    def beside_rows(self) -> Sample:
        return self._ask("beside_rows")

    def validation_overlaps(self) -> list[bool]:
        return self._ask("validation_overlaps")

    def matrix(self, dtype: Any, sparse_format: str) -> tuple[Sample, float]:
        """Fetch all rows as a matrix."""
        # Dense rows are converted as they arrive, so that only the result is ever held whole.
        times = []

        def converted(X: Any) -> Any:
            start = time.perf_counter()
            X = as_matrix(X, dtype, sparse_format)
            times.append(time.perf_counter() - start)
            return X

        shape, self._whole, self._latest = self._order.shape, None, {}
        if shape.sparse:
            X = converted(self._ask("sample", shape.rows).X)
        else:
            X = _joined(map(converted, self._blocks()), shape.rows)
        return replace(self.beside_rows(), X=X), sum(times)
