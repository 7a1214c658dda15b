# The default model, with nothing to tune.
dataset:
  kind: cirrhosis
split:
  folds: 10
model:
  kind: auto
