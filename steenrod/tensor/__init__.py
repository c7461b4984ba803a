"""Ext of a module from the resolution of the sphere."""
