# The paper's reasoning experiment (appendix G, Table 11).
model:
  backbone:
    class_path: ddno_lightning.backbones.GIDD
    init_args: {name: dvruette/gidd-unif-3b, length: 64}
  sampler:
    class_path: ddno_lightning.samplers.Adaptive
    init_args: {steps: 128, temperature: 0.85}
  method:
    class_path: ddno_lightning.methods.InitialNoise
    init_args:
      learning_rate: 0.3
      reward_weight: 10000
      kl_weight: 0.1
      kl_reduction: mean # the paper gives none
      relaxation: {temperature: 0.85}
      initial_scale: 0.05
      clip_norm: 0.0001
      logit_limit: 50
  reward:
    class_path: ddno_lightning.rewards.QRM
  raw_reward: true
  iterations: 26 # the unoptimised sample, and 25 steps
sweep: {flag: model.iterations, values: [16, 26]}
data:
  prompts:
    - Why does bread go stale faster in the fridge than on the counter?
    - Give a new manager three ways to keep meetings short.
  samples_per_prompt: 5
  batch_size: 1
evaluation:
  perplexity:
    class_path: ddno_lightning.evaluation.GenerativePerplexity
    init_args: {name: openai-community/gpt2-xl}
  entropy:
    class_path: ddno_lightning.evaluation.TokenEntropy
