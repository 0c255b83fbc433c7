# LLaDA, which answers the prompt. Each prompt needs a `topic`.
model:
  backbone:
    class_path: ddno_lightning.backbones.LLaDA
    init_args: {name: GSAI-ML/LLaDA-8B-Instruct, length: 64}
  sampler:
    class_path: ddno_lightning.samplers.Confidence
    init_args: {steps: 32, block_length: 32, temperature: 0.7}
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
