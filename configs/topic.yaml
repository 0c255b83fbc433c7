# Continue each prompt so that it is about its `topic` field. The denoiser never sees the topic.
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
    class_path: ddno_lightning.rewards.Topic
  guide:
    class_path: ddno_lightning.rewards.Similarity
    init_args: {target: "about {topic}"}
  fluency:
    class_path: ddno_lightning.rewards.Fluency
  fluency_weight: 0.2
  iterations: 14
data:
  prompts:
    - {prompt: "The bus was late again, and Tomas had run out of things to read.", topic: astronomy}
    - {prompt: "She opened the envelope slowly and began to smile.", topic: music}
    - {prompt: "After dinner, my uncle told us what he had been doing all year.", topic: fishing}
    - {prompt: "I found an old notebook at the back of the drawer.", topic: chemistry}
evaluation:
  judge:
    class_path: ddno_lightning.evaluation.Judge
    init_args:
      reward:
        class_path: ddno_lightning.rewards.Topic
        init_args: {name: FacebookAI/roberta-large-mnli}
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
