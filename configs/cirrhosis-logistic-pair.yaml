# The 418 Mayo Clinic patients: died against the rest, then transplant against censored.
extends: cirrhosis-auto.yaml
model:
  kind: chain
  stages:
    - {class: died, model: {kind: logistic}}
    - {class: transplant, model: {kind: logistic}}
