# Tuned for the sentiment recipe.
model:
  method:
    init_args: {template: "A very {sentiment} story. {prompt}"}
