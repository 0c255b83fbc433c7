# lightning.pytorch==2.6.6
seed_everything: 0
trainer:
  accelerator: cpu
  strategy: auto
  devices: 1
  num_nodes: 1
  precision: 32-true
  logger: false
  callbacks: null
  fast_dev_run: false
  max_epochs: 1
  min_epochs: null
  max_steps: -1
  min_steps: null
  max_time: null
  limit_train_batches: 5
  limit_val_batches: null
  limit_test_batches: null
  limit_predict_batches: null
  overfit_batches: 0.0
  val_check_interval: null
  check_val_every_n_epoch: 1
  num_sanity_val_steps: null
  log_every_n_steps: 1
  enable_checkpointing: false
  enable_progress_bar: null
  enable_model_summary: false
  accumulate_grad_batches: 1
  gradient_clip_val: null
  gradient_clip_algorithm: null
  deterministic: null
  benchmark: null
  inference_mode: true
  use_distributed_sampler: true
  profiler: null
  detect_anomaly: false
  barebones: false
  plugins: null
  sync_batchnorm: false
  reload_dataloaders_every_n_epochs: 0
  default_root_dir: null
  enable_autolog_hparams: true
  model_registry: null
model:
  backbone:
    class_path: ddno_lightning.backbones.TiledImages
    init_args:
      name: digits
      tiles: 1
  sampler:
    class_path: ddno_lightning.samplers.Ancestral
    init_args:
      steps: 3
      last_step: null
      temperature: 1.0
      top_k: null
      top_p: null
      clamped: null
      guidance_scale: 0.0
      block_length: null
      within_top_p: false
  method:
    class_path: ddno_lightning.methods.InitialNoise
    init_args:
      learning_rate: 0.15
      initial_scale: 1.0
      relaxation:
        mixing: soft
        sampling: hard
        temperature: 4.0
      gumbel: fixed
      reward_weight: null
      kl_weight: 0.01
      kl_reduction: mean
      clip_norm: 1.0
      adam_epsilon: 1.0e-08
      logit_limit: null
      path_learning_rate: null
      shuffle_gradient: false
      recompute: null
  reward:
    class_path: ddno_lightning.rewards.DigitReader
    init_args:
      name: digit_reader
      digits: 1
  guide: null
  fluency: null
  fluency_weight: 0.1
  raw_reward: false
  iterations: 3
  max_seconds: null
  target_reward: null
  reward_device: null
data:
  prompts: '[''7'', ''2'']'
  samples_per_prompt: 1
  batch_size: 1
  encoding: utf-8
output: tests/stored/1/initial_noise
evaluation:
  judge:
    class_path: ddno_lightning.evaluation.Judge
    init_args:
      reward:
        class_path: ddno_lightning.rewards.DigitReader
        init_args:
          name: digit_judge
          digits: 4
      threshold: 0.5
sweep: null
checkpoint_seconds: 60
