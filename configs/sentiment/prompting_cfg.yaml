# Tuned for the sentiment recipe.
model:
  method:
    init_args: {template: "A very {sentiment} story. {prompt}"}
  sampler:
    init_args: {guidance_scale: 4.0}
