"""The volume integral equation of a periodic cuboid on layers. Lengths here are in periods."""
