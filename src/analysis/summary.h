/* The closing summary: what the user should know before trusting a profile. */
#pragma once

#include "analysis/pass.h"

void summary_send(const struct findings *findings, const struct analysis_totals *totals,
		  const struct notices *notices);
