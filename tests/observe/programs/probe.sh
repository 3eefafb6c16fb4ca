#!/bin/sh
# Answers each line of the file $1, as probe.c describes.
printf '"'
while read -r question name; do
    case $question in
    read) if [ -f "$name" ] && read -r word <"$name"; then printf %s "$word"; fi ;;
    exists) if [ -e "$name" ]; then printf yes; fi ;;
    executable) if [ -x "$name" ]; then printf yes; fi ;;
    list) for entry in "$name"/*; do printf '%s,' "${entry##*/}"; done ;;
    link) printf %s "$(readlink "$name")" ;;
    run) printf %s "$("$name" 2>/dev/null)" ;;
    variable) eval "printf %s \"\$$name\"" ;;
    esac
    printf ';'
done <"$1"
printf '"\n'
