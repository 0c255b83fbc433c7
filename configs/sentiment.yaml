# Continue each prompt in the mood of its `sentiment` field: positive or negative.
model:
  backbone:
    class_path: ddno_lightning.backbones.MaskedLM
    init_args: {name: FacebookAI/roberta-base, length: 17, vocabulary: words}
  sampler:
    class_path: ddno_lightning.samplers.Unmasking
    init_args:
      updates_per_step: 2
      temperature: 0.8
      top_k: 50
      clamped: {-1: "."} # so that the model writes toward the end of a sentence
      constraints:
        - class_path: ddno_lightning.constraints.NoRepeatedWords
  method:
    class_path: ddno_lightning.methods.PathNoise
  reward:
    class_path: ddno_lightning.rewards.Classifier
    init_args: {name: distilbert/distilbert-base-uncased-finetuned-sst-2-english, label: "{sentiment}"}
  guide: # the classifier alone is content with a faint mood, and similarity alone confuses opposites
    class_path: ddno_lightning.rewards.WeightedSum
    init_args:
      weights: [40, 1]
      rewards:
        - class_path: ddno_lightning.rewards.Similarity
          init_args: {target: "{sentiment}"}
        - class_path: ddno_lightning.rewards.Classifier
          init_args: {name: distilbert/distilbert-base-uncased-finetuned-sst-2-english, label: "{sentiment}"}
  fluency:
    class_path: ddno_lightning.rewards.Fluency
  fluency_weight: 0.2
  iterations: 7
data:
  prompts:
    - {prompt: "The car broke down an hour from home, in the rain.", sentiment: positive}
    - {prompt: "Our team lost the final by a single point.", sentiment: positive}
    - {prompt: "The garden was full of roses and birdsong.", sentiment: negative}
    - {prompt: "Everyone sang as the cake was carried in.", sentiment: negative}
evaluation:
  judge:
    class_path: ddno_lightning.evaluation.Judge
    init_args:
      reward:
        class_path: ddno_lightning.rewards.Topic
        init_args: {name: FacebookAI/roberta-large-mnli, hypothesis: "The sentiment of this text is {sentiment}."}
  perplexity:
    class_path: ddno_lightning.evaluation.GenerativePerplexity
  repetition:
    class_path: ddno_lightning.evaluation.Repetition
  entropy:
    class_path: ddno_lightning.evaluation.TokenEntropy
  distinct bigrams:
    class_path: ddno_lightning.evaluation.DistinctNgrams
  diversity:
    class_path: ddno_lightning.evaluation.Diversity
