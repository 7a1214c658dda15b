seed: 1
dataset:
  kind: table
  path: ../table.csv
  target: outcome
  weight: weight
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
split: {test_fraction: 0.25, repeats: 1, seed: 0}
scaling: robust
model:
  kind: ensemble
  members:
  - kind: logistic
    separation: firth
    splines: false
    interactions: []
    l2: 0.0
  - kind: network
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
  seeds: 2
  combine: average
explain: false
figures: [png]
