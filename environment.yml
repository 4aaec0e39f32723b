# Meep, the optional FDTD engine, in an environment of its own:
#
#   conda env create -f environment.yml
#   export OAMLINK_MEEP_PYTHON="$(conda run -n oamlink-meep which python)"
#
# oamlink runs that interpreter for each FDTD job, so it need not be installed there.
name: oamlink-meep
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pymeep=1.34.*=nompi_*
