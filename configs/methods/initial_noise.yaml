# The paper's method: optimise the starting sequence. It needs a uniform-noise model.
model:
  method:
    class_path: ddno_lightning.methods.InitialNoise
