# The helpers that vvtest gives its shell scripts. vvtest_util.sh sources this.

have_diff=0

set_have_diff() { have_diff=1; }
exit_diff() { echo "exiting diff"; exit "$diff_exit_status"; }
if_diff_exit_diff() { [ "$have_diff" = 0 ] || exit_diff; }
analyze_only() { [ "$opt_analyze" = 1 ]; }

platform_expr() { _script_util_holds platform_expr "$1"; }
parameter_expr() { _script_util_holds parameter_expr "$1"; }
option_expr() { _script_util_holds option_expr "$1"; }

# An expression that cannot be read ends the script, since it must not count as false.
_script_util_holds() {
    _script_util_answer=$("$PYTHONEXE" -c "import sys, script_util; print(script_util.$1(sys.argv[1]))" "$2") || exit 1
    [ "$_script_util_answer" = True ]
}

# sedfile FILE EXPRESSION [-e EXPRESSION]...   A link becomes a file, so that its target stays as it is.
sedfile() {
    [ $# -ge 2 ] || { echo "usage: sedfile FILE EXPRESSION [-e EXPRESSION]..."; exit 1; }
    _script_util_file=$1
    shift
    sed -e "$@" <"$_script_util_file" >"$_script_util_file.edited" || exit 1
    mv -f -- "$_script_util_file.edited" "$_script_util_file" || exit 1
}

unixdiff() {
    [ $# = 2 ] && [ -f "$1" ] && [ -f "$2" ] || { echo "unixdiff needs two files that exist, not: $*"; exit 1; }
    diff -- "$1" "$2" || { echo "the files are different: $1 and $2"; set_have_diff; }
}

nlinesdiff() {
    [ $# = 2 ] && [ -f "$1" ] && [ "$2" -ge 0 ] || { echo "nlinesdiff needs a file and a count, not: $*"; exit 1; }
    [ $(($(wc -l <"$1"))) -le "$2" ] || { echo "number of lines exceeded: $1 has more than $2"; set_have_diff; }
}
