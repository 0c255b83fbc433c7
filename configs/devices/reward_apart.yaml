# The backbone on the first GPU, and the rewards on the second.
trainer: {accelerator: cuda, devices: 1}
model: {reward_device: "cuda:1"}
