# Section 3.4: no Gumbel noise.
model:
  method:
    init_args:
      gumbel: zero
