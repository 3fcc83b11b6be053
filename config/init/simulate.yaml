# The share of low-density water in a model, at every combination of these temperatures and pressures.
potential: tip4p2005
states:
  - {temperature_k: [260, 300], pressure_bar: [1, 1000]}
md:
  molecules: 216
  equilibration_ps: 100  # colder water needs more; the report says whether each run has settled
  production_ps: 200
  snapshot_spacing_fs: 1000
classify: {cells: []}  # delete these two lines to learn how well thermal frames predict the label
order_parameter: {models: []}
