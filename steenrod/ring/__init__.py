"""Products in Ext: chain maps, the ring, its modules and Massey products."""
