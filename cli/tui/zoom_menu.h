/* Lets the user choose among the labels of the samples under the cursor. */
#pragma once

#include "tui/scene.h"

/* `key` is the only label to offer, or NULL for all. If it has one value, there is no menu. Returns
 * false if nothing was chosen. The label's strings are the profile's. */
bool choose_label(const struct scene *scene, const struct selection *selection, const char *key,
		  struct label *chosen);
