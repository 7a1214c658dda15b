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
split: {test_fraction: 0.25, repeats: 1, seed: 0}
scaling: robust
model: {kind: auto}
explain: false
