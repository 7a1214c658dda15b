# kaggle-network's probabilities, with each class weighted by its rarity in the training rows.
# It finds most transplant patients, and pays by calling many others transplants too.
extends: kaggle-network.yaml
decision:
  weights: balanced
