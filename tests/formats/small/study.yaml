# Predicts what raters perceive in a photo, never anyone's character.
target: main
datasets:
  main:
    images: /data/photos
    ratings: /data/photos/ratings.csv
    licence: Drawn for tests
    image_column: image
    single_ratings: true
    person_column: person
    scale: [1.0, 7.0]
    traits: {attractiveness: attractiveness, =<b>trust</b> $1_|<script>: trustworthiness}
    subgroups: [hair]
  tags:
    drawn: {people: 20}
    attributes:
      smile: {column: smile, above: 0.0}
  rated:
    drawn: {people: 20}
    scale: [1.0, 7.0]
    traits: {attractiveness: attractiveness}
  more:
    drawn: {people: 20}
    scale: [1.0, 7.0]
    traits: {dominance: dominance}
ceiling_from: null
models: [cnn]
tasks: [regression]
regimes:
  baseline: []
  transfer:
  - [tags]
  serial:
  - [rated]
  - [more]
  parallel:
  - [rated, more]
folds: 3
repeats: 1
folds_by: person
trials: 3
seed: 0
validation_share: 0.2
threshold: median
pruning: true
workers_per_fit: 1
cnn: {image_size: 16, first_channels: 4, second_channels: 8, third_channels: 0, kernel_size: 5,
  hidden_units: 16, normalise: false, mirror: false}
pretraining: {epochs: 4, batch_size: 20, learning_rate: 0.001, optimizer: adam, schedule: constant,
  weight_decay: 0.01, dropout: 0.1, augmentation: 0.3, frozen_layers: 0, patience: 5,
  sampling: balanced, workers: null}
training: {epochs: 8, batch_size: 10, learning_rate: 0.005, optimizer: adam, schedule: cosine,
  weight_decay: 0.01, dropout: 0.1, augmentation: 0.3, frozen_layers: 0, patience: null}
space:
  learning_rate: {low: 0.0002, high: 0.005, log: true}
  batch_size:
    choices: [10, 20, 40]
  optimizer:
    choices: [adam, sgd]
  weight_decay: {low: 0.0001, high: 0.1, log: true}
  dropout: {low: 0.0, high: 0.5}
  augmentation: {low: 0.0, high: 1.0}
  frozen_layers: {low: 0, high: 2}
