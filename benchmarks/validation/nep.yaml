# NEP-MB-pol distilled into a fast model, which is judged against it. It needs nep-adapters. Target: validation
deep_potential:
  labeller: {calculator: nep_adapters.ase.NepAseCalculator, arguments: {model_file: nep-mbpol.txt}}
  training: {steps: 10000}
validation:
  models: [trained]
  liquid: {equilibration_ps: 5, production_ps: 50}
  density: {temperatures_k: []}
  ice: {molecules: 0}
