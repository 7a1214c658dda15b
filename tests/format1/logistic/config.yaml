seed: 1
dataset:
  kind: table
  path: ../table.csv
  target: outcome
  drop: []
  keep: []
  categorical: []
  transform: {dose: log10}
  missing: []
  decimal: .
  encoding: utf-8
split: {folds: 3, repeats: 1, seed: 0}
scaling: robust
model:
  kind: logistic
  separation: firth
  splines: [age]
  l2: 0.01
explain: false
