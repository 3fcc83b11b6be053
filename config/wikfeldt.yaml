# Wikfeldt, Nilsson and Pettersson, Phys. Chem. Chem. Phys. 13, 19918 (2011): the inherent structures of TIP4P/2005.
potential: tip4p2005
states:  # the slower a state relaxes, the longer its run
  - {temperature_k: 298, pressure_bar: [1, 1000, 1500], equilibration_ps: 60, production_ps: 500}
  - {temperature_k: 280, pressure_bar: 1, equilibration_ps: 100, production_ps: 600}
  - {temperature_k: 260, pressure_bar: [1, 1000, 1500], equilibration_ps: 200, production_ps: 800}
  - {temperature_k: 250, pressure_bar: 1, equilibration_ps: 300, production_ps: 1500}
  - {temperature_k: 240, pressure_bar: 1, equilibration_ps: 600, production_ps: 3000}
  - {temperature_k: 230, pressure_bar: 1, equilibration_ps: 1500, production_ps: 6000}
  - {temperature_k: 240, pressure_bar: [1000, 1500], equilibration_ps: 300, production_ps: 1500}
  - {temperature_k: 220, pressure_bar: [1000, 1500], equilibration_ps: 800, production_ps: 3000}
  - {temperature_k: 210, pressure_bar: [1000, 1500], equilibration_ps: 1500, production_ps: 4000}
md:
  molecules: 128
  snapshot_spacing_fs: 4000
  segment_snapshots: 250
classify: {cells: []}
order_parameter: {models: []}
transfer: {systems: []}
