# The same rows under the article's (5, 3, 3) network with a softmax output.
extends: simulated2-network.yaml
dataset:
  classes: 3
