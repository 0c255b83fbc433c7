# Any causal model, from left to right. Each prompt needs a `topic`.
model:
  backbone:
    class_path: ddno_lightning.backbones.CausalLM
    init_args: {name: openai-community/gpt2, length: 24}
  sampler:
    class_path: ddno_lightning.samplers.Unmasking
    init_args:
      temperature: 0.8
      top_k: 50
      constraints:
        - class_path: ddno_lightning.constraints.NoRepeatedWords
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
