# For timing, with no download: the paper's method on random weights at GIDD's vocabulary size.
model:
  backbone:
    class_path: ddno_lightning.backbones.RandomTransformer
    init_args:
      shape: {vocab_size: 131072, length: 64, width: 256, layers: 4, heads: 4, mlp_width: 1024}
  sampler:
    class_path: ddno_lightning.samplers.Adaptive
    init_args: {steps: 64, updates_per_step: 1}
  method:
    class_path: ddno_lightning.methods.InitialNoise
  reward:
    class_path: ddno_lightning.rewards.Linear
  iterations: 3
data:
  batch_size: 1
