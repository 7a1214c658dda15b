# Three simulated classes as two logistic regressions: 0 against the rest, then 1 against 2.
dataset:
  kind: simulated
  classes: 3
  seed: 8  # Difficulty varies with the seed; this one has about the article's logistic error.
model:
  kind: chain
  stages:
    - {class: 0, model: {kind: logistic}}
    - {class: 1, model: {kind: logistic}}
