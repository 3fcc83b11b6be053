# Wikfeldt, Nilsson and Pettersson, Phys. Chem. Chem. Phys. 13, 19918 (2011): the inherent structures of TIP4P/2005.
potential: tip4p2005
states:
  - {temperature_k: [280, 298], pressure_bar: [1, 1000, 1500], equilibration_ps: 100, production_ps: 500}
  - {temperature_k: [250, 260], pressure_bar: [1, 1000, 1500], equilibration_ps: 500, production_ps: 1500}
  - {temperature_k: [230, 240], pressure_bar: [1, 1000, 1500], equilibration_ps: 2000, production_ps: 4000}
md:
  molecules: 216
  snapshot_spacing_fs: 5000
  segment_snapshots: 100
classify: {cells: []}
order_parameter: {models: []}
