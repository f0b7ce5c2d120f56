# Your own files. docs/data.md shows each layout.
name: file
path: null # a table, a folder, a pattern, or a list of those
columns: {} # such as {source: english, output: hypothesis}
systems: null # the systems to read; by default all
skip_incomplete: false
# Instead of `path`, text files of one segment a line:
source: null
reference: null
outputs: []
