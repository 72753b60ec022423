/* Every command, for the build tools. */
#pragma once

#include "flags.h"

#define COMMAND(name) extern const struct command name##_command;
#include "commands.def"
#undef COMMAND

static const struct command *const commands[] = {
#define COMMAND(name) &name##_command,
#include "commands.def"
#undef COMMAND
};
