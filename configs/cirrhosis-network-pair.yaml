# The chain of cirrhosis-logistic-pair with a small network at each stage.
extends: cirrhosis-auto.yaml
model:
  kind: chain
  stages:
    - class: died
      model: {kind: network, hidden: [3], step_size: 0.5, iterations: 3000, l2: 0.002}
    - class: transplant
      model: {kind: network, hidden: [2], step_size: 0.5, iterations: 3000, l2: 0.002}
