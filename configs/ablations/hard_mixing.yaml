# Table 1, last row: draw the jump mask, as the real sampler does.
model:
  method:
    init_args:
      relaxation: {mixing: hard}
