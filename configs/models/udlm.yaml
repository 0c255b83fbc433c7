# UDLM, trained on single sentences of news. Each prompt needs a `topic`.
model:
  backbone:
    class_path: ddno_lightning.backbones.DiT
    init_args: {name: kuleshov-group/udlm-lm1b, length: 32}
  sampler:
    class_path: ddno_lightning.samplers.Ancestral
    init_args: {steps: 128}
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
  prompts: [{prompt: "The committee said", topic: astronomy}]
