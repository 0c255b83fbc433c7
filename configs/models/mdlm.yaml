# MDLM, trained on web text. Each prompt needs a `topic`.
model:
  backbone:
    class_path: ddno_lightning.backbones.DiT
    init_args: {name: kuleshov-group/mdlm-owt}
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
  prompts: [{prompt: "The bus was late again, and Tomas had run out of things to read.", topic: astronomy}]
