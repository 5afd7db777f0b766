"""A study of user-defined agents and worlds: `run_experiment` and `cogarch study`."""
