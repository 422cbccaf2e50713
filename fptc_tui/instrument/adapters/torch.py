"""PyTorch: its backward passes, its data loaders and its GPUs."""

import sys
import weakref
from collections.abc import Callable, Sized
from typing import Any

from fptc_tui.instrument.adapter import Adapter
from fptc_tui.instrument.events import BatchFetch, GpuQuery, IterationStart, SeveralDevices, TrainingStep
from fptc_tui.instrument.iteration import DeviceUse
from fptc_tui.instrument.names import Names

_LOADING = "torch.utils.data.dataloader"


class CudaQuery(GpuQuery):
    library = "torch"

    def can_use_gpus(self) -> bool:
        build = sys.modules["torch"].version
        return bool(build.cuda or build.hip)


class _Cuda:
    """The current device. ROCm's go by the same name."""

    def __init__(self) -> None:
        self._cuda = sys.modules["torch"].cuda

    def wait(self) -> None:
        if not self._cuda.is_current_stream_capturing():
            self._cuda.synchronize()

    def use(self) -> DeviceUse:
        peaks = [self._cuda.max_memory_reserved(each) for each in range(self._cuda.device_count())]
        return DeviceUse(self._cuda.get_device_name(peaks.index(max(peaks))), max(peaks))


class _LoaderPass:
    def __init__(self, iterator: Any) -> None:
        self._iterator, self.workers = weakref.ref(iterator), iterator._num_workers
        self._has_indices = not isinstance(iterator._dataset, sys.modules[_LOADING].IterableDataset)

    @property
    def total(self) -> int | None:
        iterator: Any = self._iterator()
        if self._has_indices:
            sampler = getattr(iterator._index_sampler, "sampler", iterator._index_sampler)
            return len(iterator) if isinstance(sampler, Sized) else None
        return None

    def done(self) -> int | None:
        return getattr(self._iterator(), "_num_yielded", None)

    def skip(self) -> int | None:
        if not self._has_indices:
            return 0
        indices = next(self._iterator()._sampler_iter, None)  # type: ignore[union-attr]
        return None if indices is None else len(indices) if isinstance(indices, Sized) else 0


def _batches_of(iterator: Any) -> _LoaderPass | None:
    return _LoaderPass(iterator) if isinstance(iterator, sys.modules[_LOADING]._BaseDataLoaderIter) else None


class NextBatch(BatchFetch):
    @property
    def batches(self) -> _LoaderPass:
        return _LoaderPass(self.arguments[0])


class LoaderStart(IterationStart):
    def counted(self, iterator: Any) -> tuple[Any, Callable[[], tuple[int, int | None] | None]]:
        if not (batches := _batches_of(iterator)):
            return iterator, lambda: None
        total = batches.total
        return iterator, lambda: None if (done := batches.done()) is None else (done, total)


class DataParallel(SeveralDevices):
    def read(self) -> None:
        chosen = self.given["device_ids"]
        self.is_several = (len(chosen) if chosen else sys.modules["torch"].cuda.device_count()) > 1


class ProcessGroup(SeveralDevices):
    def read(self) -> None:
        self.is_several = self.given["world_size"] != 1


ADAPTER = Adapter(
    "torch",
    oldest="2.13",
    module="torch",
    functions={
        "autograd.backward": TrainingStep,
        "autograd.grad": TrainingStep,
        "cuda.is_available": CudaQuery,
        "cuda.device_count": CudaQuery,
        "accelerator.is_available": CudaQuery,
        "utils.data.DataLoader.__iter__": LoaderStart,
        "utils.data.dataloader._BaseDataLoaderIter.__next__": NextBatch,
        "nn.DataParallel.__init__": DataParallel,
        "distributed.init_process_group": ProcessGroup,
    },
    optional=("accelerator.is_available", "distributed.init_process_group", "nn.DataParallel.__init__"),
    reads=(
        Names(
            _LOADING, "_BaseDataLoaderIter", "_num_workers _dataset _index_sampler _num_yielded _sampler_iter"
        ),
    ),
    batches_of=_batches_of,
    is_inferring=lambda: not sys.modules["torch"].is_grad_enabled(),
    started_device=lambda: _Cuda() if sys.modules["torch"].cuda.is_initialized() else None,
    is_out_of_device_memory=lambda error: isinstance(error, sys.modules["torch"].OutOfMemoryError),
)
