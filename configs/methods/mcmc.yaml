# A rival: re-noise and denoise a finished sample, and accept by Metropolis-Hastings.
model:
  method:
    class_path: ddno_lightning.methods.MCMC
