# Tuned for the topic recipe.
model:
  method:
    init_args: {scale: 400}
