# To lay over paper/geneval: one sample at each scale of classifier-free guidance.
model:
  method:
    class_path: ddno_lightning.methods.BestOfN
  sampler:
    init_args: {steps: 50}
  iterations: 1
sweep: {flag: model.sampler.guidance_scale, values: [1.5, 2.0, 3.0, 5.0, 7.5, 10.0]}
