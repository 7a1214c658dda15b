# The risk of relapse or death within five years of surgery for breast cancer.
dataset:
  kind: table
  path: rotterdam.csv
  target: status
  id: id
  follow_up: {time: days, censored: alive, horizon: 1826.25}
  predictors: [age, size, nodes, pgr, er, hormon]
  transform: {nodes: log, pgr: log1p, er: log1p}
split: {folds: 5}
model: {kind: logistic}
