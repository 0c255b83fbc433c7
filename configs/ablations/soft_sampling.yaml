# Table 1, first row: pass on the Gumbel softmax itself.
model:
  method:
    init_args:
      relaxation: {sampling: soft, temperature: 1.0}
