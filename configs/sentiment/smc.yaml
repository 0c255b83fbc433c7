# Tuned for the sentiment recipe.
model:
  method:
    init_args: {particles: 4, inverse_temperature: 2}
