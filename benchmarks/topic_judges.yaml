# The recipe's metrics, with a judge and a perplexity model that played no part in tuning.
evaluation:
  judge:
    class_path: ddno_lightning.evaluation.Judge
    init_args:
      reward:
        class_path: ddno_lightning.rewards.Topic
        init_args: {name: FacebookAI/roberta-large-mnli}
  second judge:
    class_path: ddno_lightning.evaluation.Judge
    init_args:
      reward:
        class_path: ddno_lightning.rewards.Topic
        init_args: {name: facebook/bart-large-mnli}
  second perplexity:
    class_path: ddno_lightning.evaluation.GenerativePerplexity
    init_args: {name: HuggingFaceTB/SmolLM2-135M-Instruct}
  perplexity:
    class_path: ddno_lightning.evaluation.GenerativePerplexity
  repetition:
    class_path: ddno_lightning.evaluation.Repetition
  diversity:
    class_path: ddno_lightning.evaluation.Diversity
