"""PyTorch: its backward passes, and its questions about a GPU."""

import sys

from fptc_tui.instrument.adapter import Adapter
from fptc_tui.instrument.events import GpuQuery, TrainingStep


class CudaQuery(GpuQuery):
    library = "torch"

    def can_use_gpus(self) -> bool:
        build = sys.modules["torch"].version
        return bool(build.cuda or build.hip)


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
    },
    optional=("accelerator.is_available",),
)
