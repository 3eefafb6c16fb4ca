"""Reading a script's directives into `Declarations`: a `.pyt` file by executing it, a `.vvt` file from its header."""
