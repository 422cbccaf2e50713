"""Validates a model, and only if it is good enough trains it on all rows and saves it."""

import sys
from pathlib import Path

import hydra
import joblib
import mlflow

from . import data, model


@hydra.main(version_base=None, config_path="conf", config_name="config")
def main(config):
    X, y = data.load(config.data)
    mlflow.set_experiment("churn")
    with mlflow.start_run():
        mlflow.log_params(config.model)
        pipeline = model.build(config.model)
        metrics = model.validate(pipeline, X, y, config.folds)
        mlflow.log_metrics(metrics)
        if metrics["auc"] < config.min_auc:
            sys.exit(f"An AUC of {metrics['auc']:.3f} is too low, so nothing was saved.")
        pipeline.fit(X, y)
        Path(config.output).parent.mkdir(exist_ok=True)
        joblib.dump(pipeline, config.output)
        mlflow.log_artifact(config.output)
        print(f"Saved a model with an AUC of {metrics['auc']:.3f}.")


if __name__ == "__main__":
    main()
