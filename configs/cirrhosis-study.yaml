# What `nnclass study` asks, of the 418 Mayo Clinic patients' five-year risks.
dataset:
  kind: cirrhosis
  follow_up: {time: N_Days, censored: C, horizon: 1826}
split:
  folds: 5
vary:
  model:
    logistic: {kind: logistic, penalty: auto}
    splines: {kind: additive, pairs: 0}
    pairs: {kind: additive}
    network: {kind: network}
    trees: {kind: trees}
