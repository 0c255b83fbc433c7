# A rival: prompting, with classifier-free guidance to amplify what the template adds.
model:
  method:
    class_path: ddno_lightning.methods.Prompting
  sampler:
    init_args: {guidance_scale: 2.0}
