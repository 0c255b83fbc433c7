# The baseline: keep the best of independent samples. With --model.iterations 1, plain sampling.
model:
  method:
    class_path: ddno_lightning.methods.BestOfN
