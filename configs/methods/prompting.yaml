# A rival: put the job's fields before the prompt, and keep the best of independent samples.
model:
  method:
    class_path: ddno_lightning.methods.Prompting
