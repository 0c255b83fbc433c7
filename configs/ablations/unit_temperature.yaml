# The paper's relaxation temperature.
model:
  method:
    init_args:
      relaxation: {temperature: 1.0}
