# DiffusionGemma, which answers the prompt in one canvas. Each prompt needs a `topic`.
model:
  backbone:
    class_path: ddno_lightning.backbones.DiffusionGemma
    init_args: {name: google/diffusiongemma-26B-A4B-it, length: 256}
  sampler:
    class_path: ddno_lightning.samplers.EntropyBound
  method:
    class_path: ddno_lightning.methods.PathNoise
  reward:
    class_path: ddno_lightning.rewards.Topic
  guide:
    class_path: ddno_lightning.rewards.Similarity
    init_args: {target: "about {topic}"}
  fluency:
    class_path: ddno_lightning.rewards.Fluency
  fluency_weight: 0.2
  iterations: 14
data:
  prompts: [{prompt: "Tell me a very short story.", topic: astronomy}]
  batch_size: 1
