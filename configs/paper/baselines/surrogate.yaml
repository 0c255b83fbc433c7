# To lay over paper/geneval: the surrogate's sample before any optimisation.
model:
  iterations: 1
