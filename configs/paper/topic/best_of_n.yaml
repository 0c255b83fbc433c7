# Section F.4.
model:
  iterations: 300
sweep: {flag: model.iterations, values: [1, 30, 75, 150, 225, 300]}
