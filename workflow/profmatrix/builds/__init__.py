"""From a folder, a source tree or a commit to a built folder."""
