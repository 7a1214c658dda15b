# Finds transplant patients, whom the largest probability almost never picks. Beside
# cirrhosis-network the probabilities are the same, and more patients are misclassified.
extends: cirrhosis-network.yaml
decision:
  weights: balanced
