# The default model, with nothing to tune.
dataset:
  kind: cirrhosis
split:
  folds: 5
  repeats: 3
model:
  kind: auto
