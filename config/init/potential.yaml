# How much of your data a deep potential needs, and whether its water is sound: waterorder run deep_potential
deep_potential:
  data: [data/]  # labelled frames, as for `waterorder train`
  training: {steps: null}  # the recipe's own length
  study: {fractions: [0.1, 0.3, 1.0], folds: 0}
  control: {frames: 0}
validation:
  models: [smallest, trained]
  molecules: 128
  liquid: {equilibration_ps: 10, production_ps: 100}
  density: {equilibration_ps: 20, production_ps: 100}
