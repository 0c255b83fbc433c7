# FUDOKI under path noise, toward images that people prefer.
model:
  backbone:
    class_path: ddno_lightning.backbones.FUDOKI
  sampler:
    class_path: ddno_lightning.samplers.Ancestral
    init_args: {steps: 16, guidance_scale: 5.0}
  method:
    class_path: ddno_lightning.methods.PathNoise
  reward:
    class_path: ddno_lightning.rewards.HPS
  iterations: 50
data:
  prompts: [a lighthouse on a cliff at dusk]
  batch_size: 2
