"""How Optuna's samplers choose their trials."""

RANDOM_TRIALS = 10  # that they draw before they heed any score
EXHAUSTIVE = "GridSampler", "BruteForceSampler"
BLIND = *EXHAUSTIVE, "RandomSampler", "QMCSampler"
