"""The parts that the tabs are built from."""
