"""From the YAML file to a checked model, with its matrix of cells."""
