"""What users touch: the experiment file, the command line and pictures."""
