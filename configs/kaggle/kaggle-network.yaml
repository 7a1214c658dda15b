# The article's (20, 8, 3) network: the largest that 25 rows per parameter allows.
extends: kaggle-auto.yaml
seed: 7894  # The one that the article split its rows with.
model:
  kind: network
  hidden: [8]
  activation: centred_sigmoid
  step_size: 0.1
  iterations: 30000
