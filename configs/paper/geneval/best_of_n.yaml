# Section E.4.
model:
  sampler:
    init_args: {steps: 50}
