# The other models on the folds of omi-best:  raytraits tune omi-models --data DIR
# Predicts what raters perceive in a photo, never anyone's character.
target: omi

datasets:
  # Generated faces, real raters.
  omi:
    licence: Peterson, Uddenberg, Griffiths, Todorov & Suchow 2022; CC BY-NC-SA 4.0
    images: omi/images
    ratings: omi/attribute_means.csv
    image_column: stimulus
    one_photo_per_person: true
    scale: [0, 100]
    traits: {attractiveness: attractive, dominance: dominant, trustworthiness: trustworthy}

models:
  cnn:
  ridge: {kind: encoder, head: ridge}
  neural: {kind: encoder, head: neural}

tasks: [regression]
folds: 10
trials: 0
seed: 0
