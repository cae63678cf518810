# Fine-tuning against the same encoder left frozen, untuned, on the first five folds of `amfd`:
#   raytraits tune amfd-finetune --data DIR
# Predicts what raters perceive in a photo, never anyone's character.
target: amfd

datasets:
  amfd: {layout: amfd, root: amfd}

models:
  finetune: {encoder: facebook/dinov2-small, top_blocks: 2, training: {epochs: 8}}
  frozen: {kind: encoder, encoder: facebook/dinov2-small, crops: [wide]}

trials: 0
