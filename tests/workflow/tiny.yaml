# The whole local-order study in about a minute. Its numbers mean nothing.
potential: qtip4pf
temperatures_k: [260, 330]
block_snapshots: 24
md:
  molecules: 16
  equilibration_ps: 0
  production_ps: 0.6
  segment_snapshots: 12
quench:
  check_snapshots: 0
classify:
  cells:
    - {model: svm, features: D, input: inherent}
  gap_fs: 0
  svm: {c: 1, sigma: 2}
  network: {layers: [8], per_temperature_layers: [8], max_epochs: 2}
order_parameter:
  models: []
