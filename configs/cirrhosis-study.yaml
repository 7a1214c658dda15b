# What `nnclass study` asks, of the 418 Mayo Clinic patients.
extends: cirrhosis-auto.yaml
vary:
  model:
    logistic: {kind: logistic, penalty: auto}
    splines: {kind: additive, pairs: 0}
    pairs: {kind: additive}
    network: {kind: network}
    trees: {kind: trees}
