# For a backbone too large for one GPU: each holds a slice of its layers, and all run the same jobs.
trainer: {accelerator: cuda, devices: -1, strategy: fsdp}
