# Section E.4: one guided sample, after the unguided one that every method starts with.
model:
  sampler:
    init_args: {steps: 50}
  method:
    init_args: {scale: 150}
  iterations: 2
sweep: {flag: model.method.scale, values: [10, 100, 150, 300, 500, 1000]}
