# The article's (20, 8, 3) network: the largest that 25 rows per parameter allows.
seed: 7894  # The one that the article split its rows with.
dataset:
  kind: cirrhosis
  path: ../../data/kaggle/train.csv
split:
  train_ids: ../../data/kaggle/article-train-ids.txt
scaling: robust
model:
  kind: network
  hidden: [8]
  activation: centred_sigmoid
  step_size: 0.1
  iterations: 30000
