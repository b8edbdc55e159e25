"""The command that runs many variants of an experiment."""
