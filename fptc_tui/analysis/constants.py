"""The constants that were fitted on real datasets. `python -m benchmarks.predict --fit` writes them."""

from pathlib import Path

import msgspec


class Constants(msgspec.Struct):
    scale: dict[str, float]  # by family: real data's cost over that of the bare shape formula
    columns: tuple[float, float, float]  # the weights of `cost_model.column_terms`
    width: dict[str, float]  # by kind of evidence: half of the 90% interval, as a logarithm


PATH = Path(__file__).with_suffix(".json")
FITTED = msgspec.json.decode(PATH.read_bytes(), type=Constants)
