"""Code shared by the studies: trial execution, journals, output directories and reports."""
