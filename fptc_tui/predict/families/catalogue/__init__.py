"""The estimators of scikit-learn that have no family of their own, each by its kind of cost."""
