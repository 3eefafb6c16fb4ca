The program lies beside this file, and the commands run in an empty folder.

  $ PATH="$TESTDIR:$PATH"
  $ cat > poem <<EOF
  > The rain, the wind,
  > the rain.
  > EOF

The commonest word comes first, and a tab follows each count.

  $ tally poem
  3\tthe (esc)
  2\train (esc)
  1\twind (esc)

A file that is missing is an error.

  $ tally "$PWD/prose"
  tally: cannot read '*/prose' (glob)
  [2]
