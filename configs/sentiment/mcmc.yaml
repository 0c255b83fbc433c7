# Tuned for the sentiment recipe.
model:
  method:
    init_args: {contiguous: true, inverse_temperature: 2}
