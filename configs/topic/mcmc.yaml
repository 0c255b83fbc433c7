# Tuned for the topic recipe.
model:
  method:
    init_args: {contiguous: true, inverse_temperature: 500, moves: 4}
