# The share of low-density water in your own runs: one entry for each.
trajectories:
  - path: run.xtc
    topology: run.tpr  # for a format that does not name its atoms
    temperature_k: 300
    # pressure_bar: 1
    # potential: tip4p2005  # if the files cannot tell which model made them; topol.top for ions and solutes
    # frames: "100::10"  # START:STOP:STEP
classify: {cells: []}  # delete these two lines to learn how well thermal frames predict the label
order_parameter: {models: []}
