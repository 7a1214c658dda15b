# Two simulated classes with a curved boundary, which a straight line gets about 11% wrong.
dataset:
  kind: simulated
  classes: 2
  seed: 8  # Difficulty varies with the seed; this one has about the article's logistic error.
model:
  kind: logistic
