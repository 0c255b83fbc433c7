# To lay over paper/geneval: one sample of the model, as its own sampler draws it.
model:
  method:
    class_path: ddno_lightning.methods.BestOfN
  sampler:
    init_args: {steps: 50}
  iterations: 1
