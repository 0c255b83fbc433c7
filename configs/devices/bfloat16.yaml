# Half the memory for the backbone. Probabilities and rewards stay in float32.
trainer: {precision: bf16-mixed}
