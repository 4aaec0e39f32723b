"""From materials to a layout: cell solvers, surrogates, search and optimisation."""
