# The paper's four regimes on real photos, with its CNN and with the encoder:
#   raytraits tune amfd --data DIR
# docs/results.md says where each set comes from and how DIR is laid out.
# Predicts what raters perceive in a photo, never anyone's character.
target: amfd

datasets:
  amfd: {layout: amfd, root: amfd}
  omi: {layout: omi, root: omi}

  london_attributes:
    licence: &london DeBruine & Jones 2017, Face Research Lab London Set; CC BY 4.0
    images: london
    ratings: london/london_faces_info.csv
    image_column: face_id
    image_pattern: '^(\d+)_'
    person_pattern: '^(\d+)_'
    different_people: true
    include: ['*_front/*']
    attributes:
      smiling: {folder: 'smiling_*'}
      female: {column: face_gender, equals: female}
      over_26: {column: face_age, above: 26}

  london:
    licence: *london
    images: london/neutral_front
    ratings: london/london_faces_ratings.csv
    face_columns: 'X(\d+)'
    image_pattern: '^(\d+)_'
    person_pattern: '^(\d+)_'
    different_people: true
    scale: [1, 7]
    traits: [attractiveness]

  3dsk:
    licence: DeBruine & Jones 2020, 3DSK face set; CC BY 4.0, images for educational use
    images: 3dsk/images
    ratings: 3dsk/avg_3dsk_info.csv
    image_column: face_id
    one_photo_per_person: true
    different_people: true
    scale: [1, 7]
    traits: {attractiveness: att, dominance: dom, trustworthiness: trust}

models: [cnn, encoder]
cnn: {third_channels: 0, kernel_size: 5, normalise: false, mirror: false}    # the paper's network
regimes:
  baseline: []
  transfer: [london_attributes]
  serial: [omi, london, 3dsk]
  parallel: [[omi, london, 3dsk]]

folds: 5
repeats: 3
trials: 8
seed: 0
pretraining: {epochs: 20}
