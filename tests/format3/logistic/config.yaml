seed: 1
dataset:
  kind: table
  path: ../table.csv
  target: outcome
  weight: weight
  predictors: [age, dose, site, seen]
  drop: []
  keep: []
  categorical: []
  levels: {}
  dates: [seen]
  transform: {dose: log10}
  missing: []
  impute: multiple
  decimal: .
  encoding: utf-8
  header: true
split: {test_fraction: 0.25, repeats: 1, seed: 0}
scaling: robust
model:
  kind: logistic
  separation: firth
  splines: [age]
  interactions:
  - [dose, site]
  l2: 0.0
explain: false
figures: [png]
