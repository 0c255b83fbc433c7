# Tuned for the topic recipe.
model:
  method:
    init_args: {template: "A story about {topic}. {prompt}"}
  sampler:
    init_args: {guidance_scale: 1.0}
