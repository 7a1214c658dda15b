# Two simulated classes with a curved boundary, which a straight line gets about 11% wrong.
dataset:
  kind: simulated
  classes: 2
  seed: 1
model:
  kind: logistic
