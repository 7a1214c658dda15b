# The default model on the article's split, where the article's networks trail boosted trees.
dataset:
  kind: cirrhosis
  path: ../../data/kaggle/train.csv
split:
  train_ids: ../../data/kaggle/article-train-ids.txt
model:
  kind: auto
