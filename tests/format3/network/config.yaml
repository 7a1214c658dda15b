seed: 1
dataset:
  kind: table
  path: ../table.csv
  target: outcome
  weight: weight
  drop: []
  keep: []
  categorical: []
  levels: {}
  dates: [seen]
  transform: {dose: log10}
  missing: []
  impute: median
  decimal: .
  encoding: utf-8
  header: true
split: {test_fraction: 0.25, repeats: 1, seed: 0}
scaling: robust
model:
  kind: network
  hidden: [8]
  activation: centred_sigmoid
  optimizer: adam
  step_size: 0.02
  epochs: 8
  batch_size: 32
  schedule: constant
  momentum: 0.9
  l2: 0.0
  weight_decay: 0.0
  dropout: 0.0
  selection: 0.0
  averaging: 0.0
  restarts: 1
  init: fan_in
  inputs: scaled
  input_gain: 1.0
  embedding: {bins: 6, splits: 3, exact: 2, exact_dropout: 0.2, curve_rate: 1.0, level_rate: 1.0,
    exact_rate: 1.0}
explain: false
figures: [png]
