# Section 3.4: new Gumbel noise at every iteration.
model:
  method:
    init_args:
      gumbel: fresh
