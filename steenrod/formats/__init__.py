"""The files of other programs: modules and resolutions."""
