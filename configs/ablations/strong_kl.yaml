# Figure 7: the paper's KL weight, beside the reward at its own scale.
model:
  method:
    init_args:
      kl_weight: 100
      reward_weight: 1
