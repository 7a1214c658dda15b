# The same rows under the article's (5, 3, 1) network, which can bend the boundary.
extends: simulated2-logistic.yaml
scaling: none
model:
  kind: network
  hidden: [3]
  activation: sigmoid
  step_size: 0.1
  iterations: 50000
