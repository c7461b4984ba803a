"""Charts: stem across, filtration up. `Chart` is what is shown, and each format has a writer."""
