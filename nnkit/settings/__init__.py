"""The settings of a run, from flags, INI files and Python keywords."""
