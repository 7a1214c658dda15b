# Three simulated classes as two logistic regressions: 0 against the rest, then 1 against 2.
extends: simulated2-logistic.yaml
dataset:
  classes: 3
model:
  kind: chain
  stages:
    - {class: 0, model: {kind: logistic}}
    - {class: 1, model: {kind: logistic}}
