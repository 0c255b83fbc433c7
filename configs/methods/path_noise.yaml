# Our extension: tilt the noise behind every draw. It works on any model.
model:
  method:
    class_path: ddno_lightning.methods.PathNoise
