# What could be said when a patient presents: N_Years, the time until the outcome, is not yet known.
# It also scores each sex, and shows which columns the model relies on.
dataset:
  kind: cirrhosis
  drop: [N_Years]
split:
  folds: 10
model:
  kind: auto
subgroup: Sex
explain: true
