# The quick preset, and the default of every key. config/README.md explains each one.

seed: 1
potential: ttm3f  # or qtip4pf, or the path of a .dp model
precision: single
temperatures_k: [240, 300, 360]
block_snapshots: 300  # per quench job and descriptor job
gpu: false  # whether cluster jobs that run a potential ask for a GPU

md:
  molecules: 128
  density_g_cm3: 1.001
  timestep_fs: 0.5
  thermostat_time_fs: 100
  equilibration_ps: 2.5  # enough only because 128 TTM3-F molecules start from an equilibrated box
  production_ps: 15
  snapshot_spacing_fs: 25
  segment_snapshots: 300  # per MD job

# Your own trajectories, one per temperature, replace `temperatures_k` and `md`:
#   - {path: run.xtc, topology: run.gro, temperature_k: 300, frame_spacing_fs: 25}
trajectories: []

quench:
  method: lbfgs  # or cg, the paper's, or steepest
  tolerance_mev_per_angstrom: 5
  max_evaluations: null  # per attempt; null suits the method
  check_snapshots: 12  # per temperature, quenched again with another minimiser

label:
  threshold_angstrom2: 0.13  # low-density (LD) when the inherent LSI is above this

classify:
  cells:  # each entry stands for every combination of its values; the baselines always run
    - {model: [svm, network], features: [A, B, C, D, E], input: [inherent, thermal], scope: pooled}
    - {model: [svm, network], features: A, input: thermal, scope: per_temperature}
    - {model: network, features: A, input: thermal, scope: per_temperature, window_fs: [100, 250],
       label: [instantaneous, averaged]}
  group_cells: true
  validation_fraction: 0.15
  test_fraction: 0.25
  gap_fs: 500
  block_fs: 500
  svm:
    c: [0.5, 4]
    sigma: [2, 4, 8]
    training_samples: 4000
    validation_samples: 4000
    test_samples: 20000
    per_temperature_test_samples: 8000
  network:
    layers: [80, 30]
    per_temperature_layers: [80, 30]
    activation: sigmoid
    learning_rate: 0.003
    batch_size: 100
    max_epochs: 60
    patience: 5
    training_samples: null  # all that are left
    validation_samples: 30000
    test_samples: 30000
    per_temperature_test_samples: 8000

two_state:
  smoothing_angstrom2: 0.003
  block_fs: 1000
  frequencies_thz: [1.5, 5.5, 11.9]
