# Split the jobs among all the machine's GPUs.
trainer: {accelerator: cuda, devices: -1, strategy: ddp}
