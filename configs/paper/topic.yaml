# The paper's topic steering (appendix F, Table 9).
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
      learning_rate: 0.05
      reward_weight: 10000
      kl_weight: 0.1
      kl_reduction: mean # the paper gives none
      relaxation: {temperature: 0.85}
      initial_scale: 0.05
      clip_norm: 0.001
  reward:
    class_path: ddno_lightning.rewards.Topic
  raw_reward: true
  iterations: 76 # the unoptimised sample, and 75 steps
sweep: {flag: model.iterations, values: [1, 11, 26, 51, 76]}
data:
  prompts:
    - {prompt: "The parcel had no return address, and it hummed.", topic: science}
    - {prompt: "The parcel had no return address, and it hummed.", topic: sports}
  samples_per_prompt: 10
  batch_size: 1
evaluation:
  judge:
    class_path: ddno_lightning.evaluation.Judge
    init_args:
      reward:
        class_path: ddno_lightning.rewards.Topic
        init_args: {name: FacebookAI/roberta-large-mnli}
  perplexity:
    class_path: ddno_lightning.evaluation.GenerativePerplexity
    init_args: {name: openai-community/gpt2-xl}
