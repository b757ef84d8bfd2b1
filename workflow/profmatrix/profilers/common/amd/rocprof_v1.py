"""What rocprof v1 lists among the kernels, in its CSV, SQLite and JSON files alike."""

import re

COPY_NAME = re.compile(r"Copy(Host|Device|Image|Buffer)\w*To\w+|hcMemcpy\w+")
NO_KERNELS = ("<barrier packet>", "Marker")
