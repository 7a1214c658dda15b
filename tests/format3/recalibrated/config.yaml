# A stored model was scored on new rows. Fitting this would train another.
# `weight`, `group` and `subgroup` are those of the new rows, and not of its training.
seed: 1
dataset:
  kind: table
  path: ../table.csv
  target: outcome
  predictors: [age, dose, site]
  drop: []
  keep: []
  categorical: []
  levels: {}
  dates: []
  transform: {dose: log10}
  missing: []
  impute: median
  decimal: .
  encoding: utf-8
  header: true
  weight: weight
split: {test_path: ../table.csv}
scaling: robust
model:
  kind: chain
  stages:
  - class: c
    model:
      kind: logistic
      separation: firth
      splines: false
      interactions: []
      l2: 0.0
  - class: a
    model:
      kind: network
      hidden: [3]
      activation: centred_sigmoid
      optimizer: gd
      step_size: 0.5
      iterations: 200
      schedule: constant
      momentum: 0.9
      l2: 0.0
      weight_decay: 0.0
      dropout: 0.0
      selection: 0.0
      averaging: 0.0
      restarts: 1
      init: uniform
      inputs: scaled
      input_gain: 1.0
explain: false
figures: [png]
