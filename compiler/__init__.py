"""The build step that turns the kernel's Python modules into one Cython unit."""
