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
model: {kind: trees, step_size: 0.1, iterations: 5000, patience: 20, row_fraction: 0.8,
  column_fraction: 0.3, l2: 0.01, random_cuts: false, folds: 2}
explain: false
figures: [png]
