# To lay over `digits`: one digit, scored by SigLIP and judged by a classifier that it never meets.
model:
  backbone:
    init_args: {tiles: 1}
  reward:
    class_path: ddno_lightning.rewards.Clip
    init_args: {text: "the handwritten number {prompt}"}
  iterations: 16
data:
  prompts: ["0", "1", "2", "3", "4", "5", "6", "7", "8", "9"]
evaluation:
  judge:
    class_path: ddno_lightning.evaluation.Judge
    init_args:
      threshold: 0.5
      reward:
        class_path: ddno_lightning.rewards.DigitReader
        init_args: {name: digit_judge, digits: 1}
