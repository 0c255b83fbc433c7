# A judge of another family than the reward, trained on other rows.
evaluation:
  all four right:
    class_path: ddno_lightning.evaluation.Judge
    init_args:
      reward: {class_path: outside_rewards.SupportVectorJudge}
