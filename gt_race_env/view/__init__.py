"""Recording races and showing them.

`recording` writes and reads the files, and `laps`, `passes` and `export` analyse them. `drawing` paints the pictures
that `video` and `windows` show. `replay` makes the web page, and `plots` the sheets of graphs.
"""
