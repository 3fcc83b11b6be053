# The quick preset, and the default of every key. config/README.md explains each one.

seed: 1
potential: null  # ttm3f, or for your own trajectories the model that made them. Or tip4p2005, model.dp, topol.top, ...
precision: single
temperatures_k: null  # [240, 300, 360], unless there are `states` or `trajectories`
block_snapshots: 300  # per quench job and descriptor job
gpu: false  # whether the jobs that run a potential need a GPU

md:
  molecules: 128
  density_g_cm3: null  # 1.001, or as many molecules of heavy water
  timestep_fs: null  # the longest that is safe; or the paper's 0.5 for a flexible model if production_ps is given
  thermostat_time_fs: 100
  beads: 1
  heavy: false
  equilibration_ps: 2.5  # enough only because 128 TTM3-F molecules start from an equilibrated box
  production_ps: null  # longer the colder, from 75 at 360 K to 720 at 240 K
  snapshot_spacing_fs: null  # from 50 to 800, to suit that length; the paper's 25 for a flexible model if production_ps is given
  segment_snapshots: 300  # per MD job

# States to simulate. An entry stands for every combination of its values:
#   - {temperature_k: [240, 300], pressure_bar: [1, 1000], potential: tip4p2005, replica: [1, 2]}
states: []

# Your own runs, which replace `temperatures_k`:
#   - {path: run.xtc, topology: run.tpr, temperature_k: 300, pressure_bar: 1}
trajectories: []

quench:
  method: lbfgs  # or cg, the paper's, or steepest
  tolerance_mev_per_angstrom: 5
  max_evaluations: null  # per attempt; null suits the method
  check_snapshots: 12  # per state, quenched again with another minimiser, and in the ways below
  steepest_snapshots: 0  # of those, by steepest descent too, which is slow
  check_tolerance_factors: [0.2]
  check_displacements_angstrom: [0.001]

label:
  threshold_angstrom2: 0.13  # low-density (LD) when the inherent LSI is above this

classify:
  cells:  # each entry stands for every combination of its values; [] for none
    - {model: [svm, network], features: [A, B, C, D, E], input: [inherent, thermal], scope: pooled}
    - {model: [svm, network], features: A, input: thermal, scope: per_temperature}
    - {model: network, features: A, input: thermal, scope: per_temperature, window_fs: [100, 250],
       label: [instantaneous, averaged]}
  group_cells: true
  validation_fraction: 0.15
  test_fraction: 0.25
  gap_fs: 500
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

order_parameter:
  models: [trees, graph, shipped]  # `shipped` is the graph network of `waterorder classify`, which is only scored
  trees: {leaves: [31], learning_rate: 0.1, max_trees: 200}
  graph: {layers: 3, width: 32, neighbours: 16, epochs: 3}

# Runs on which the graph networks are scored without retraining. With `trajectories`, this default is left out.
transfer:
  systems:
    - {potential: qtip4pf, molecules: 128}
  temperatures_k: [300]
  equilibration_ps: 1
  snapshots: 6
  spacing_fs: 250

two_state:
  smoothing_angstrom2: 0.003
  frequencies_thz: [1.5, 5.5, 11.9]
  cutoffs_angstrom: [3.3, 3.5, 3.9, 4.1]  # of the LSI, beside 3.7, in the test for two peaks

deep_potential:
  data: null  # null: make frames as below; `published`: the second paper's SCAN set; or your files and folders
  published_source: https://raw.githubusercontent.com/marciosampaio/Water-Deep-Potential-Training-Data-Set-/c4b8ed3ef390c16ad6d087016f294fb7dba9fe1a
  reading: {types: null, cell: null, length_unit: null, energy_unit: null, force_unit: null, key_prefix: null, format: null}
  bad_frames: stop
  labeller: {calculator: ttm3f, arguments: {}}  # or any ASE calculator: see docs/deep-potential-study.md
  block_frames: 100
  sampling:
    molecules: 64
    temperatures_k: [300, 600]
    densities_g_cm3: [0.88, 1.0, 1.2]
    frames_per_state: 30
    spacing_fs: 500
    equilibration_ps: 2
    bond_spread_angstrom: 0.071
    angle_spread_degrees: 8
    beads: 1  # more: frames of path integrals, which are not widened
  training:
    recipe: fast
    steps: 1000  # null: the recipe's own length, which a model for real use wants
    fitting: null
  study:
    test_share: 0.1
    fractions: [0.1, 0.3, 1.0]
    folds: 3
    seeds: null  # trainings of each size; null is 3 if training.steps is null, and else 1
    target_force_mev_per_angstrom: 50
    target_energy_mev_per_atom: 1
  control:
    frames: 40
    temperature_k: 330
    spacing_fs: 500
    labeller: {calculator: ttm3f, arguments: {}}

validation:
  models: [potential, ttm3f, smallest, trained]  # or any potential, and see docs/validation.md; [] for none
  densities_for: pair  # the chief model and its reference; or reference, or all
  reference: null  # null judges a trained model against its labeller
  molecules: 64
  timestep_fs: null  # null: the longest that is safe for each model
  beads: 1
  thermostat_time_fs: 100
  pressure_bar: 1
  segment_ps: 100  # per job
  liquid: {temperature_k: 300, density_g_cm3: 0.997, equilibration_ps: 0.5, production_ps: 50}
  density: {temperatures_k: [300], equilibration_ps: 1, production_ps: 40}
  ice: {molecules: 96, temperature_k: 273, equilibration_ps: 0.5, production_ps: 20}
  tolerances:
    structure_percent: 3
    density_percent: 1
    diffusion_percent: 15
    low_density_share: 0.03
    density_maximum_k: 10
    band_per_cm: 20
    drift_mev_per_molecule_ps: 0.1
  experiment_rdf: null  # a file of r and g_OO, or of r, g_OO, g_OH and g_HH

active_learning:
  rounds: 0  # 0 leaves it out
  initial: decorrelated  # or consecutive, or data
  initial_frames: 12
  frames_per_round: 12
  test_frames: 24
  committee: 3
  exploration_ps: 1
  most_disagreement_ev_per_angstrom: 1
  training_steps: null  # null takes deep_potential.training.steps
