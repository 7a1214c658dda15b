# Finds transplant patients, whom the largest probability almost never picks. Beside
# cirrhosis-network the probabilities are the same, and more patients are misclassified.
dataset:
  kind: cirrhosis
split:
  folds: 10
scaling: robust
model:
  kind: network
  hidden: [4]
  activation: centred_sigmoid
  step_size: 0.5
  iterations: 3000
  l2: 0.002
decision:
  weights: balanced
