# Death within a year of an AIDS diagnosis. Each period is predicted from those before it.
dataset:
  kind: table
  path: until-1988.csv
  target: died_in_a_year
  id: id
  predictors: [age, sex, transmission]
split: {time: diagnosed, folds: 3}
model: {kind: logistic}
