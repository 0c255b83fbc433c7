# A reward with no gradient, to lay over `digits`.
model:
  reward:
    class_path: ddno_lightning.rewards.Function
    init_args: {function: outside_rewards.symmetry}
evaluation: {}
