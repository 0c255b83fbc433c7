# BD3-LM, which reveals one token of the current block at a step. Each prompt needs a `topic`.
model:
  backbone:
    class_path: ddno_lightning.backbones.DiT
    init_args: {name: kuleshov-group/bd3lm-owt-block_size16}
  sampler:
    class_path: ddno_lightning.samplers.Unmasking
    init_args: {order: random, top_p: 0.9, within_top_p: true}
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
