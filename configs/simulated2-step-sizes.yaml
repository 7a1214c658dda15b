# The article's network at three step sizes and two widths, kept side by side.
extends: simulated2-network.yaml
model:
  iterations: 10000
vary:
  model.step_size: [0.1, 0.5, 2]
  model.hidden: [[3], [6]]
