# A rival: resample a population of particles by the reward of their predictions.
model:
  method:
    class_path: ddno_lightning.methods.SMC
