# What `nnclass study` asks, of the 418 Mayo Clinic patients.
extends: cirrhosis-auto.yaml
vary:
  model:
    logistic: {kind: logistic}
    splines: {kind: logistic, splines: true}
    network: {kind: network}
    trees: {kind: trees}
