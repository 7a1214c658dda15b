# The article's pair of networks, (20, 5, 1) and then (20, 4, 1).
extends: kaggle-network.yaml
model:
  kind: chain
  stages:
    - class: died
      model: {kind: network, hidden: [5], activation: centred_sigmoid, step_size: 0.1, iterations: 20000}
    - class: transplant
      model: {kind: network, hidden: [4], activation: centred_sigmoid, step_size: 0.1, iterations: 20000}
