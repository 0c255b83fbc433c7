# Tuned for the topic recipe.
model:
  method:
    init_args: {particles: 8, inverse_temperature: 200, resample_every: 1}
