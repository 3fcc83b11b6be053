"""The files of deep potentials and of graph networks, and what a potential's name stands for."""
