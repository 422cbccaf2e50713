data:
  path: null  # a CSV file of numbers with a column named target; customers are made up if there is none
  rows: 60000
model:
  trees: 150
  min_samples_leaf: 3
folds: 3
min_auc: 0.93
output: models/churn.joblib
