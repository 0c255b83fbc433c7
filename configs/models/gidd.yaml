# GIDD with uniform noise, under path noise. Each prompt needs a `topic`.
model:
  backbone:
    class_path: ddno_lightning.backbones.GIDD
    init_args: {name: dvruette/gidd-unif-3b, length: 64}
  sampler:
    class_path: ddno_lightning.samplers.Adaptive
    init_args: {steps: 128, temperature: 0.85}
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
  prompts: [{prompt: "The bus was late again, and Tomas had run out of things to read.", topic: astronomy}]
  batch_size: 1
