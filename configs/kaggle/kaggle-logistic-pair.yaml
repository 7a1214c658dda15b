# The article's two logistic regressions. `keep` leaves Edema's runaway coefficient as R prints it.
extends: kaggle-auto.yaml
model:
  kind: chain
  stages:
    - {class: died, model: {kind: logistic, separation: keep}}
    - {class: transplant, model: {kind: logistic, separation: keep}}
