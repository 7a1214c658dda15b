# The article's two logistic regressions. `keep` leaves Edema's runaway coefficient as R prints it.
dataset:
  kind: cirrhosis
  path: ../../data/kaggle/train.csv
split:
  train_ids: ../../data/kaggle/article-train-ids.txt
model:
  kind: chain
  stages:
    - {class: died, model: {kind: logistic, separation: keep}}
    - {class: transplant, model: {kind: logistic, separation: keep}}
