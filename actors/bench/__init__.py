"""The benchmarks of `actors bench`, one to a file."""
