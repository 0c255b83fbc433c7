# Tuned for the sentiment recipe.
model:
  method:
    init_args: {scale: 1.5}
