# A rival: tilt every step by the reward's gradient at the predicted sample.
model:
  method:
    class_path: ddno_lightning.methods.RewardGuidance
