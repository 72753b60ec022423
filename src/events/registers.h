/* The registers that a sample can hold on this machine, by perf's names and numbers. */
#pragma once

#include "base/buffer.h"

enum register_set { REGISTERS_USER, REGISTERS_INTERRUPT };

/* Parses a list such as "ax,sp" into a mask. NULL selects the general-purpose registers. */
bool parse_registers(const char *names, enum register_set set, uint64_t *mask,
		     struct reel_error *err);
/* Appends the names that parse_registers() accepts, separated by spaces. */
void put_register_names(struct buffer *b, enum register_set set);
/* Returns whether the mask has a register that only some CPUs and events can sample. */
bool has_extended_registers(uint64_t mask);
