# What could be said when a patient presents: N_Years, the time until the outcome, is not yet known.
# It also scores each sex, and shows which columns the model relies on.
extends: cirrhosis-auto.yaml
dataset:
  drop: [N_Years]
subgroup: Sex
explain: true
