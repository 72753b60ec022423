/* The machine's CPUs, which may go offline and come online at any time. */
#pragma once

#include "base/units.h"

/* Adds the CPUs of "online", "present" or "possible" to the list. Where sysfs is missing, all three
 * are the CPUs that libc counts. */
bool cpus_read(const char *state, int_list *cpus, struct reel_error *err);
/* Returns a number that changes each time the CPU comes online, or 0 if that is unknown. */
uint64_t cpu_generation(int cpu);
