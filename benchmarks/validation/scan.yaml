# Models of 270 and 2700 SCAN frames at 600 K. Target: validation
deep_potential:
  data: [600K_rho0.88, 600K_rho1.00, 600K_rho1.20]
  training: {steps: 8000}
validation:
  models: [smallest, trained]
  molecules: 128
  densities_for: all
  liquid: {equilibration_ps: 10, production_ps: 100}
  density: {equilibration_ps: 10, production_ps: 40}
  ice: {equilibration_ps: 2, production_ps: 18}
