# The papers' sizes. Use it over the defaults: snakemake --cores N --configfile config/paper.yaml

# The paper names four of its seven temperatures: 240, 300, 360 and 370 K.
temperatures_k: [240, 260, 280, 300, 330, 360, 370]
block_snapshots: 500

md:
  equilibration_ps: 50
  production_ps: 50
  segment_snapshots: 1000

quench:
  check_snapshots: 40

classify:
  group_cells: false
  gap_fs: 1000
  block_fs: 1500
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

two_state:
  block_fs: 2500
