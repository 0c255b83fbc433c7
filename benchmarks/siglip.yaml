# To lay over `digits`: SigLIP reads the number.
model:
  method:
    init_args: {learning_rate: 0.1, path_learning_rate: 0.1}
  reward:
    class_path: ddno_lightning.rewards.Clip
    init_args: {text: "the number {prompt}"}
  iterations: 24
