# kaggle-network's probabilities, with each class weighted by its rarity in the training rows.
# It finds most transplant patients, and pays by calling many others transplants too.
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
decision:
  weights: balanced
