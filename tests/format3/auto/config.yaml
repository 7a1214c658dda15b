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
  dates: []
  transform: {dose: log10}
  missing: []
  impute: median
  decimal: .
  encoding: utf-8
  header: true
split: {train_size: 48, repeats: 1, seed: 0}
scaling: robust
model: {kind: auto, trees: true}
explain: false
figures: [png]
