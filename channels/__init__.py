"""From Jones maps to a coupling matrix: fields, propagation and the path."""
