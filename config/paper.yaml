# The papers' sizes. Use it over the defaults: snakemake --cores N --configfile config/paper.yaml

# The paper names four of its seven temperatures: 240, 300, 360 and 370 K.
temperatures_k: [240, 260, 280, 300, 330, 360, 370]
block_snapshots: 1000

md:
  equilibration_ps: 50
  production_ps: 50
  segment_snapshots: 2000

quench:
  check_snapshots: 100
  steepest_snapshots: 5
  check_tolerance_factors: [0.1, 10]
  check_displacements_angstrom: [0.0001, 0.01]

classify:
  group_cells: false
  gap_fs: 1000
  svm:
    c: [0.5, 2, 4]
    sigma: [0.5, 2, 4, 8]
    training_samples: 20000
    validation_samples: 20000
  network:
    layers: [80, 100, 200, 75]
    activation: sigmoid
    learning_rate: 0.001
    max_epochs: 250
    patience: 10

order_parameter:
  models: [trees, graph]
  trees: {leaves: [31, 127], learning_rate: 0.1, max_trees: 600}
  graph: {layers: 8, epochs: 15}

# The first system is the study's own, with another seed: an independent run.
transfer:
  systems:
    - {potential: ttm3f, molecules: 128}
    - {potential: qtip4pf, molecules: 128}
    - {potential: ttm3f, molecules: 512}
  temperatures_k: [240, 300, 360]
  equilibration_ps: 10
  snapshots: 60
  spacing_fs: 250

deep_potential:
  data: published  # 18,000 frames: 16,200 to train on and 1800 to test
  block_frames: 500
  sampling: {frames_per_state: 3000, spacing_fs: 1000, equilibration_ps: 20}
  training: {recipe: paper, steps: 2000000}
  study:
    fractions: [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0]
    folds: 10
  control: {frames: 9500, spacing_fs: 1000}

# The paper's temperatures for the density and its lengths at constant pressure are not known to us.
validation:
  models: [sweep, correlated, ttm3f]
  densities_for: all
  molecules: 512
  liquid: {equilibration_ps: 100, production_ps: 2000}
  density: {temperatures_k: [270, 300, 330, 360], equilibration_ps: 100, production_ps: 400}
  ice: {equilibration_ps: 20, production_ps: 180}
