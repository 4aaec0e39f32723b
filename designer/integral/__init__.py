"""The volume integral equation of a periodic cuboid on layers."""
