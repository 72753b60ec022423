/* The flags for a table's columns, which `report` and `top` share. */
#pragma once

#include "flags.h"

/* For a group whose offset is that of a struct report_options. */
extern const struct flag report_table_flags[];
/* Its field is that struct too. `top` has -F for the frequency. */
flag_setter set_report_fields;
