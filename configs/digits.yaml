# The paper's method on a small packaged model. It draws four digits and never sees the prompt;
# the prompt tells only the reward what to read.
model:
  backbone:
    class_path: ddno_lightning.backbones.TiledImages
    init_args: {name: digits, tiles: 4}
  sampler:
    class_path: ddno_lightning.samplers.Ancestral
    init_args: {steps: 16}
  method:
    class_path: ddno_lightning.methods.InitialNoise
    init_args:
      relaxation: {temperature: 4.0} # a confident model passes little gradient at the paper's 1.0
  reward:
    class_path: ddno_lightning.rewards.DigitReader
  iterations: 50
data:
  prompts: ["2027", "1948", "3141", "0565", "7083", "6629", "8350", "4712"]
  batch_size: 32
evaluation:
  judge:
    class_path: ddno_lightning.evaluation.Judge
    init_args:
      threshold: 0.5 # above it, all four digits are read right
      reward:
        class_path: ddno_lightning.rewards.DigitReader
        init_args: {name: digit_judge}
