# The control: the gradient's entries in a random order.
model:
  method:
    init_args:
      shuffle_gradient: true
