# A model of TTM3-F against TTM3-F itself, and the correlated control. Target: validation
deep_potential:
  block_frames: 400
  sampling: {frames_per_state: 150, spacing_fs: 200}
  training: {steps: 20000}
  control: {frames: 400, spacing_fs: 200}
validation:
  models: [ttm3f, trained, correlated]
  reference: ttm3f
  molecules: 128
  liquid: {equilibration_ps: 5, production_ps: 120}
  density: {temperatures_k: []}
  ice: {molecules: 0}
