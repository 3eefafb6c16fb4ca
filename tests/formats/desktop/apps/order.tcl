# An order form in Tk. With WRONG set, it orders one too many.
wm title . "Order form"
option add *font {"DejaVu Sans" 12}
set status "Nothing yet"
proc order {} {
    set ::status "Ordered [expr {3 + [info exists ::env(WRONG)]}] for $::customer"
    wm title . "Thanks"
}
. configure -menu [menu .bar -font {"DejaVu Sans" 9 bold}]
foreach name {File Edit View Help} {.bar add command -label $name -command [list set status "Chose $name"]}
entry .customer -textvariable customer
label .status -textvariable status
button .all -text "Order all" -command {set status "Ordered everything"}
button .order -text "Order" -command order
grid .customer - -padx 20 -pady 10
grid .all .order -padx 20 -pady 10
grid .status - -pady 10
focus .customer
