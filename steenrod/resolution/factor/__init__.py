"""Lanes of bits: eliminating the matrices of d on a device, and preparing them for solves."""
