# The same rows under the article's (5, 3, 3) network with a softmax output.
dataset:
  kind: simulated
  classes: 3
  seed: 8  # Difficulty varies with the seed; this one has about the article's logistic error.
scaling: none
model:
  kind: network
  hidden: [3]
  activation: sigmoid
  step_size: 0.1
  iterations: 50000
