"""One module for each family of estimators, and the registry that finds a model's."""
