# Section G.4.
model:
  iterations: 45
sweep: {flag: model.iterations, values: [45]}
