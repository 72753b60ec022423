#include "view/script/details.h"

#include <inttypes.h>

#include "base/digits.h"
#include "base/wall_time.h"
#include "view/script/data_source.h"

static void put_symbol(struct buffer *out, const struct frame *frame, bool with_offset)
{
	put_name(out, frame->function ? frame->function->name : "[unknown]");
	if (with_offset && frame->function && frame->dso->info.kind != CODE_PSEUDO) {
		put_u8(out, '+');
		put_0x_hex(out, frame->symbol_offset);
	}
}

static void put_dso(struct buffer *out, const struct frame *frame, uint32_t fields)
{
	put_text(out, " (");
	put_name(out, frame->dso->info.path);
	if (fields & SHOW_DSOFF && frame->dso->info.kind != CODE_KERNEL &&
	    !frame->dso->info.is_unknown) {
		put_u8(out, '+');
		put_0x_hex(out, frame->offset);
	}
	put_u8(out, ')');
}

void put_frame_name(struct buffer *out, const struct frame *frame, uint32_t fields)
{
	if (fields & SHOW_SYM) {
		put_u8(out, ' ');
		put_symbol(out, frame, fields & SHOW_SYMOFF);
	}
	if (frame->inline_depth) {
		put_text(out, " (inlined)");
	} else if (fields & SHOW_DSO) {
		put_dso(out, frame, fields);
	}
}

void put_source_line(struct buffer *out, const struct frame *frame, bool full_path)
{
	if (frame->dso->info.is_unknown)
		return;
	put_text(out, "\n  ");
	if (frame->file) {
		const char *slash = full_path ? NULL : strrchr(frame->file, '/');

		put_name(out, slash ? slash + 1 : frame->file);
		put_u8(out, ':');
		put_decimal(out, frame->line);
	} else {
		put_name(out, frame->dso->info.name);
		put_format(out, "[%" PRIx64 "]", frame->elf_address);
	}
}

static const char *misc_flags(const struct record *record)
{
	bool is_set = record->misc & PERF_RECORD_MISC_MMAP_DATA; /* also COMM_EXEC and SWITCH_OUT */

	switch (is_set ? record->type : 0) {
	case RECORD_MMAP:
	case RECORD_MMAP2:
		return "M";
	case RECORD_COMM:
		return "E";
	case RECORD_SWITCH:
	case RECORD_SWITCH_CPU_WIDE:
		return record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? "Sp" : "S";
	default:
		return "";
	}
}

void put_misc(struct buffer *out, const struct record *record)
{
	static const char *const modes[PERF_RECORD_MISC_CPUMODE_MASK + 1] = { "",  "K", "U", "H",
									      "G", "g", "",  "" };
	const char *mode = modes[record->misc & PERF_RECORD_MISC_CPUMODE_MASK];

	put_format(out, "%s%-*s", mode, 6 - (int)strlen(mode), misc_flags(record));
}

void put_tod_field(struct buffer *out, uint64_t wall, bool in_nanoseconds)
{
	/* Synthesized records have no time. */
	if (wall)
		put_time_of_day(out, wall, in_nanoseconds);
	else
		put_format(out, "%-*s", in_nanoseconds ? 29 : 26, "N/A");
	put_u8(out, ' ');
}

static bool counts_page_faults(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_PAGE_FAULTS ||
						    attr->config == PERF_COUNT_SW_PAGE_FAULTS_MIN ||
						    attr->config == PERF_COUNT_SW_PAGE_FAULTS_MAJ);
}

void put_fields_before_stack(struct buffer *out, const struct resolved_sample *sample,
			     const struct sample_details *details, uint32_t fields)
{
	const struct perf_event_attr *attr = &sample->event->attr;
	uint64_t address = details->fields->address, weight = details->fields->weight;

	if (fields & SHOW_ADDR)
		put_format(out, "%16" PRIx64, address);
	if (fields & SHOW_ADDR && counts_page_faults(attr))
		put_frame_name(out, real_frame(sample_frame_at(details, address)), fields);
	if (fields & SHOW_DATA_SRC)
		put_data_source(out, details->fields->data_source);
	if (fields & SHOW_WEIGHT)
		put_format(out, "%16" PRIu64,
			   attr->sample_type & PERF_SAMPLE_WEIGHT_STRUCT ? (uint32_t)weight
									 : weight);
	if (fields & SHOW_CGROUP) {
		put_u8(out, ' ');
		put_name(out,
			 sample->thread->cgroup ? sample->thread->cgroup->path : UNKNOWN_CGROUP);
	}
}

static void put_register_name(struct buffer *out, unsigned number, enum unwind_arch arch)
{
	static const char *const x86[] = { "AX", "BX",	  "CX", "DX", "SI", "DI", "BP", "SP",
					   "IP", "FLAGS", "CS", "SS", "DS", "ES", "FS", "GS" };
	static const char *const aarch64[] = { "lr", "sp", "pc" };

	if (arch == UNWIND_X86 && number < ARRAY_SIZE(x86))
		put_format(out, "%5s", x86[number]);
	else if (arch == UNWIND_X86 && number < 24)
		put_format(out, "%*sR%u", number < 18 ? 3 : 2, "", number - 8);
	else if (arch == UNWIND_AARCH64 && number >= 30 && number <= 32)
		put_format(out, "%5s", aarch64[number - 30]);
	else
		put_format(out, "%*s%c%u", number < 10 ? 3 : 2, "",
			   arch == UNWIND_AARCH64 ? 'x' : 'r', number);
}

static void put_registers(struct buffer *out, const struct registers *registers,
			  enum unwind_arch arch)
{
	uint64_t value;

	if (!registers->values.count)
		return;
	put_format(out, " ABI:%" PRIu64 " ", registers->abi);
	for (unsigned number = 0; number < 64; number++)
		if (register_value(registers, number, &value)) {
			put_register_name(out, number, arch);
			put_format(out, ":0x%" PRIx64 " ", value);
		}
}

static void put_branch_end(struct buffer *out, const struct sample_details *details,
			   uint64_t address, uint32_t fields)
{
	bool with_symbol = !(fields & SHOW_BRSTACK);
	const struct frame *frame = with_symbol || fields & SHOW_DSO
					    ? real_frame(sample_frame_at(details, address))
					    : NULL;

	if (with_symbol)
		put_symbol(out, frame, true);
	else
		put_0x_hex(out, address);
	if (fields & SHOW_DSO)
		put_dso(out, frame, fields);
	put_u8(out, '/');
}

static void put_branches(struct buffer *out, const struct sample_details *details, uint32_t fields)
{
	static const char *const types[16] = { "",	 "COND",      "UNCOND",	  "IND",
					       "CALL",	 "IND_CALL",  "RET",	  "SYSCALL",
					       "SYSRET", "COND_CALL", "COND_RET", "ERET",
					       "IRQ",	 "SERROR",    "NO_TX",	  "" };
	static const char *const speculations[4] = { "-", "SPEC_WRONG_PATH",
						     "NON_SPEC_CORRECT_PATH", "SPEC_CORRECT_PATH" };

	for (size_t i = 0; i < branch_count(details->fields); i++) {
		struct branch branch = branch_at(details->fields, i);

		put_u8(out, ' ');
		put_branch_end(out, details, branch.from, fields);
		put_branch_end(out, details, branch.to, fields);
		put_format(out, "%c/%c/%c/%u/%s/%s ",
			   branch.mispredicted ? 'M'
			   : branch.predicted  ? 'P'
					       : '-',
			   branch.in_transaction ? 'X' : '-', branch.aborted ? 'A' : '-',
			   branch.cycles, types[branch.type % 16],
			   speculations[branch.speculation % 4]);
	}
}

void put_fields_after_stack(struct buffer *out, const struct sample_details *details,
			    uint32_t fields, enum unwind_arch arch)
{
	if (fields & SHOW_IREGS)
		put_registers(out, &details->fields->interrupt_registers, arch);
	if (fields & SHOW_UREGS)
		put_registers(out, &details->fields->user_registers, arch);
	if (fields & (SHOW_BRSTACK | SHOW_BRSTACKSYM))
		put_branches(out, details, fields);
	if (fields & SHOW_PHYS_ADDR)
		put_format(out, "%16" PRIx64, details->fields->physical_address);
}
