# Figure 7: no KL term.
model:
  method:
    init_args:
      kl_weight: 0
