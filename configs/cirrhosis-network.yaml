# One network for all three outcomes. So few patients need a small one, held back by l2.
extends: cirrhosis-auto.yaml
model:
  kind: network
  hidden: [4]
  activation: centred_sigmoid
  step_size: 0.5
  iterations: 3000
  l2: 0.002
