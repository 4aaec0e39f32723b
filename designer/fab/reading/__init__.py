"""Reading anyone's layout as a metasurface.

`polygons` flattens GDSII or OASIS, and `table` reads a table of atoms. `sites` finds the lattice,
`shapes` names each outline's shape, and `surface` puts these together and checks the result.
"""
