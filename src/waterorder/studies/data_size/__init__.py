"""How much first-principles data does a deep potential need? After Gomes-Filho et al., JPCB 127, 1422."""
