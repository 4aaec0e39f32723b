"""An orbital-angular-momentum optical link, from the nanostructure to the bit error."""
