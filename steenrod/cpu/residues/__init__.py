"""The kernels of device/residue_jobs.py for a CPU. Each runs a range of a table of jobs."""
