# A reward with no gradient, to lay over `topic`.
model:
  reward:
    class_path: ddno_lightning.rewards.Function
    init_args: {function: outside_rewards.alliteration}
  guide: null
evaluation:
  perplexity:
    class_path: ddno_lightning.evaluation.GenerativePerplexity
