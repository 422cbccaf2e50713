"""XGBoost's and LightGBM's own data types, which hold native pointers and so do not pickle by themselves."""

import tempfile
from pathlib import Path
from typing import Any


def _matrix(data: Any, facts: dict[str, Any]) -> Any:
    import xgboost

    return xgboost.DMatrix(data, enable_categorical=True, **facts)


def _reduce_matrix(matrix: Any) -> tuple[Any, ...]:
    labels, bounds = matrix.get_label(), matrix.get_uint_info("group_ptr")
    given = {
        "label": labels.reshape(matrix.num_row(), -1) if len(labels) > matrix.num_row() else labels,
        "weight": matrix.get_weight(),
        "group": bounds[1:] - bounds[:-1],
        "feature_names": matrix.feature_names or (),
        "feature_types": matrix.feature_types or (),
    }
    data = matrix.get_data()
    # XGBoost is quicker on a matrix that it knows to have no gaps.
    data = data.toarray() if data.nnz == matrix.num_row() * matrix.num_col() else data
    return _matrix, (data, {key: value for key, value in given.items() if len(value)})


def _dataset(binned: bytes, params: dict[str, Any], reference: Any) -> Any:
    import lightgbm

    with tempfile.NamedTemporaryFile(delete=False) as file:  # in the scratch folder
        file.write(binned)
    return lightgbm.Dataset(file.name, params=params, reference=reference).construct()


def _reduce_dataset(dataset: Any) -> tuple[Any, ...]:
    with tempfile.TemporaryDirectory() as folder:
        dataset.save_binary(path := Path(folder, "data.bin"))
        return _dataset, (path.read_bytes(), dataset.params, dataset.reference)


def reduce_booster_data(obj: Any) -> tuple[Any, ...] | None:
    module, name = type(obj).__module__, type(obj).__name__
    if module == "xgboost.core" and name.endswith("DMatrix"):
        return _reduce_matrix(obj)
    binned = module == "lightgbm.basic" and name == "Dataset" and obj._handle is not None
    return _reduce_dataset(obj) if binned else None
