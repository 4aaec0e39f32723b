"""From a coupling matrix to bit errors: modems, noise, signal processing."""
