# Dream, which answers the prompt. Each prompt needs a `topic`.
model:
  backbone:
    class_path: ddno_lightning.backbones.Dream
    init_args: {name: Dream-org/Dream-v0-Instruct-7B, length: 64}
  sampler:
    class_path: ddno_lightning.samplers.Confidence
    init_args: {steps: 64, score: entropy, rounding: down, temperature: 0.4, top_p: 0.95}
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
