# Three ways to mend a model of ten consecutive MD steps. Target: validation
deep_potential:
  sampling: {densities_g_cm3: [1.0]}
  training: {steps: 1500}
active_learning:
  rounds: 3
  initial: consecutive
  initial_frames: 10
  frames_per_round: 10
validation:
  models: [ttm3f, active]
  liquid: {equilibration_ps: 2, production_ps: 48}
  density: {temperatures_k: []}
  ice: {molecules: 0}
