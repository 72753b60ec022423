/* Formats the less common fields of `script`, which are not on its hot path. */
#pragma once

#include "format/feature_values.h"
#include "view/script/fields.h"

/* Appends " name+0x10 (/path)", or the parts of it that `fields` selects. */
void put_frame_name(struct buffer *out, const struct frame *frame, uint32_t fields);
/* Appends "\n  file.c:12". */
void put_source_line(struct buffer *out, const struct frame *frame, bool full_path);
void put_misc(struct buffer *out, const struct record *record);
void put_tod_field(struct buffer *out, uint64_t wall, bool in_nanoseconds);

enum {
	FIELDS_BEFORE_STACK = SHOW_ADDR | SHOW_DATA_SRC | SHOW_WEIGHT | SHOW_CGROUP,
	FIELDS_AFTER_STACK =
		SHOW_IREGS | SHOW_UREGS | SHOW_BRSTACK | SHOW_BRSTACKSYM | SHOW_PHYS_ADDR,
};

void put_fields_before_stack(struct buffer *out, const struct resolved_sample *sample,
			     const struct sample_details *details, uint32_t fields);
void put_fields_after_stack(struct buffer *out, const struct sample_details *details,
			    uint32_t fields, enum unwind_arch arch);
