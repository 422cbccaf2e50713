"""The records of fptc-tui and the folder that keeps them. Internal: only the format is stable."""

from fptc_store.errors import StoreError
from fptc_store.folder import FORMAT
from fptc_store.paces import note_pace
from fptc_store.records import (
    Calibration,
    Dataset,
    Evaluation,
    Guess,
    Host,
    HostResults,
    Protocol,
    Timing,
    TrackedFit,
    digest,
)
from fptc_store.store import Store

__all__ = [
    "FORMAT",
    "Calibration",
    "Dataset",
    "Evaluation",
    "Guess",
    "Host",
    "HostResults",
    "Protocol",
    "Store",
    "StoreError",
    "Timing",
    "TrackedFit",
    "digest",
    "note_pace",
]
