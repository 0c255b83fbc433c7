# The paper's image experiment (appendix E, Table 7). `ddno geneval` lays the results out for the scorer.
model:
  backbone:
    class_path: ddno_lightning.backbones.FUDOKI
  sampler:
    class_path: ddno_lightning.samplers.Ancestral
    init_args:
      steps: 16 # as in section E.4; E.5 says 50
      guidance_scale: 5.0 # FUDOKI's own default
  method:
    class_path: ddno_lightning.methods.InitialNoise
    init_args:
      learning_rate: 0.5
      reward_weight: 1
      kl_weight: 100
      kl_reduction: mean # the paper gives none, and the sum swamps the reward
      relaxation: {temperature: 1.0}
      initial_scale: 1.0
      clip_norm: 1.0
  reward:
    class_path: ddno_lightning.rewards.WeightedSum
    init_args:
      weights: [1, 0.5]
      rewards:
        - class_path: ddno_lightning.rewards.NVILA
        - class_path: ddno_lightning.rewards.HPS
  raw_reward: true
  iterations: 50
data:
  prompts:
    - prompt: a photo of a green kite above a horse
      tag: position
      include: [{class: horse, count: 1}, {class: kite, count: 1, color: green, position: [above, 0]}]
    - prompt: a photo of five spoons
      tag: counting
      include: [{class: spoon, count: 5}]
      exclude: [{class: spoon, count: 6}]
  samples_per_prompt: 4
  batch_size: 1
evaluation:
  approximate GenEval:
    class_path: ddno_lightning.evaluation.ApproximateGenEval
