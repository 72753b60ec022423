/* Prints help, generated from the commands' flag tables. */
#pragma once

#include "flags.h"

/* The list ends with NULL. */
void print_overview(const struct command *const *commands);
void print_command_help(const struct command *command);
